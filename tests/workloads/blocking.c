// Blocks in libc in many ways, and checks that each call behaves as it should. Its arguments, then
// the lines of its input, name what to do.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED static __attribute__((noinline))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int ends[2], word;
static _Atomic pid_t waiter;
static sigjmp_buf escape;

/** Sleeps where no hook sees it. */
static void nap(long milliseconds)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static void await_sleep(void)
{
    for (char path[64], text[256] = ""; !strstr(text, ") S"); nap(2)) {
        snprintf(path, sizeof(path), "/proc/self/task/%d/stat", waiter);
        int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
        syscall(SYS_read, fd, text, sizeof(text) - 1);
        syscall(SYS_close, fd);
    }
}

static void *run(void *wait)
{
    waiter = (pid_t)syscall(SYS_gettid);
    ((void (*)(void))wait)();
    return NULL;
}

static pthread_t block_in(void (*wait)(void))
{
    pthread_t thread;
    waiter = 0;
    assert(pthread_create(&thread, NULL, run, wait) == 0);
    await_sleep();
    return thread;
}

NAMED void take_mutex(void)
{
    assert(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
}

NAMED void take_rwlock(void)
{
    assert(pthread_rwlock_rdlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
}

NAMED void await_condition(void)
{
    pthread_mutex_lock(&mutex);
    assert(pthread_cond_wait(&condition, &mutex) == 0);
    pthread_mutex_unlock(&mutex);
}

NAMED void await_futex(void)
{
    assert(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0) == 0);
}

NAMED void read_byte(void)
{
    char byte;
    assert(read(ends[0], &byte, 1) == 1);
}

static void feed(pthread_t reader)
{
    assert(write(ends[1], "x", 1) == 1 && pthread_join(reader, NULL) == 0);
}

NAMED void contend(void)
{
    pthread_mutex_lock(&mutex);
    pthread_t thread = block_in(take_mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    pthread_rwlock_wrlock(&rwlock);
    thread = block_in(take_rwlock);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);
    thread = block_in(await_condition);
    pthread_cond_signal(&condition);
    pthread_join(thread, NULL);
    thread = block_in(await_futex);
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    pthread_join(thread, NULL);
    assert(pipe(ends) == 0);
    feed(block_in(read_byte));
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    feed(block_in(read_byte));
}

NAMED void lock_alone(void)
{
    for (int i = 0; i < 1000; i++)
        take_mutex(), take_rwlock();
}

NAMED void doze(void)
{
    assert(usleep(2000) == 0); // NOLINT(bugprone-signal-handler)
}

NAMED void keep_contracts(void)
{
    struct stat status;
    umask(0);
    int fd = open("made", O_CREAT | O_RDWR | O_TRUNC, 0613);
    assert(fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0613);
    assert(fcntl(fd, F_DUPFD, 77) >= 77 && pwrite(fd, "x", 1, 1 << 16) == 1);
    assert(*(char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 1 << 16) == 'x');
    assert(open("/absent/file", O_RDONLY) == -1 && errno == ENOENT);
    errno = EDOM;
    assert(poll(&(struct pollfd){.fd = 999}, 1, 1) == 1 && poll(NULL, 0, 1) == 0 && errno == EDOM);
    assert(syscall(SYS_ppoll, NULL, 0, &(struct timespec){0}, NULL, 8) == 0);

    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    assert(pthread_mutex_lock(&checked) == 0);
    assert(pthread_mutex_lock(&checked) == EDEADLK);
}

static void note_cleanup(void *flag)
{
    *(int *)flag = 1;
}

static int has_cleaned_up;

NAMED void read_until_cancelled(void)
{
    pthread_cleanup_push(note_cleanup, &has_cleaned_up);
    read_byte();
    pthread_cleanup_pop(0);
}

NAMED void cancel(void)
{
    void *result;
    assert(pipe(ends) == 0);
    pthread_t thread = block_in(read_until_cancelled);
    assert(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    assert(result == PTHREAD_CANCELED && has_cleaned_up);
}

NAMED void doze_and_jump(int number)
{
    doze();
    siglongjmp(escape, number);
}

NAMED void pause_until_jump(void)
{
    if (!sigsetjmp(escape, 1))
        for (;;)
            pause();
    assert(nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL) == 0);
}

NAMED void jump(void)
{
    signal(SIGUSR1, doze_and_jump);
    pthread_t thread = block_in(pause_until_jump);
    assert(pthread_kill(thread, SIGUSR1) == 0 && pthread_join(thread, NULL) == 0);
}

static volatile sig_atomic_t alarms;

static void write_nothing(int number)
{
    alarms += write(ends[1], &number, 0) == 0;
}

/** Signals arrive at every point of the hooks. */
NAMED void storm(void)
{
    assert(pipe(ends) == 0);
    signal(SIGALRM, write_nothing);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (alarms < 500)
        assert(write(ends[1], "", 0) == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

NAMED void spawn(void)
{
    int status;
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child) {
        close(STDIN_FILENO); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(3);
    }
    assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
    if (!(child = fork()))
        _exit(usleep(1000) + 4);
    assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 4);
}

/** Finds the plugin by this program's run path, uses it at once, and unloads it. */
NAMED void load(void)
{
    void *plugin = dlopen("plugin.so", RTLD_LAZY);
    assert(plugin && !dlsym(plugin, "absent") && strstr(dlerror(), "absent"));
    assert(((int (*)(void))dlsym(plugin, "doze_in_plugin"))() == 0);
    assert(dlclose(plugin) == 0);
}

static void *allocate(void *unused)
{
    for (size_t i = 0; i < 2000; i++)
        free(memset(malloc(1 << i % 23), 1, 1));
    return unused;
}

NAMED void churn(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, allocate, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static pthread_t stuck[2];
static int stuck_count;

NAMED void stick(void)
{
    assert(stuck_count || pipe(ends) == 0);
    stuck[stuck_count++] = block_in(read_byte);
}

NAMED void release(void)
{
    assert(write(ends[1], "xx", stuck_count) == stuck_count);
    while (stuck_count)
        assert(pthread_join(stuck[--stuck_count], NULL) == 0);
}

NAMED void tell_hooked(void)
{
    Dl_info owner;
    int (*volatile function)(useconds_t) = usleep;
    assert(dladdr(function, &owner));
    printf("hooked %d\n", !strstr(owner.dli_fname, "/libc"));
}

static void perform(const char *name)
{
#define ACTION(function)                                                                           \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } actions[] = {
        ACTION(contend),     ACTION(lock_alone), ACTION(doze),  ACTION(keep_contracts),
        ACTION(cancel),      ACTION(jump),       ACTION(storm), ACTION(spawn),
        ACTION(load),        ACTION(churn),      ACTION(stick), ACTION(release),
        ACTION(tell_hooked),
    };
    for (size_t i = 0; i < sizeof(actions) / sizeof(*actions); i++)
        if (strcmp(name, actions[i].name) == 0)
            actions[i].run();
    printf("done %s %d\n", name, getpid());
    fflush(stdout);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        perform(arguments[i]);
    for (char name[32]; scanf("%31s", name) == 1;)
        perform(name);
    return 0;
}
