// Jobs that sit in one call, which nothing but SIGTERM may end.
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/clock.h"
#include "job.h"

#define LONG_WAIT 1000 // seconds

#define WAIT_IN(call) (job_ready(), CHECK((call) < 0 && errno == EINTR))

static int empty_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    return ends[0];
}

static void wait_in_read(void)
{
    int fd = empty_pipe();
    char byte;
    WAIT_IN(read(fd, &byte, 1));
}

static void wait_in_poll(void)
{
    struct pollfd input = {empty_pipe(), POLLIN, 0};
    WAIT_IN(poll(&input, 1, -1));
}

static void wait_in_epoll(void)
{
    int fd = epoll_create1(0);
    struct epoll_event event;
    WAIT_IN(epoll_wait(fd, &event, 1, -1));
}

static void wait_in_sigsuspend(void)
{
    sigset_t term, previous;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, &previous);
    WAIT_IN(sigsuspend(&previous));
    sigprocmask(SIG_SETMASK, &previous, &term);
    CHECK(sigismember(&term, SIGTERM));
}

static void wait_in_semaphore(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    WAIT_IN(sem_wait(&semaphore));
}

static void print_lateness(int64_t began, int64_t left)
{
    int64_t late = clock_now() + left - (began + LONG_WAIT * SECOND);
    dprintf(STDOUT_FILENO, "late %f\n", (double)late / SECOND);
}

static void wait_in_sleep(void)
{
    struct timespec left;
    int64_t began = clock_now();
    WAIT_IN(nanosleep(&(struct timespec){.tv_sec = LONG_WAIT}, &left));
    print_lateness(began, left.tv_sec * SECOND + left.tv_nsec);
}

static void wait_in_select(void)
{
    struct timeval left = {.tv_sec = LONG_WAIT};
    int64_t began = clock_now();
    WAIT_IN(select(0, NULL, NULL, NULL, &left));
    print_lateness(began, left.tv_sec * SECOND + left.tv_usec * MICROSECOND);
}

// A stop would make the write return with the part that fits the pipe.
static void wait_in_write(void)
{
    static char bytes[4 << 20];
    int ends[2];
    CHECK(pipe(ends) == 0);
    job_ready();
    CHECK(write(ends[1], bytes, sizeof(bytes)) > 0);
}

static void *idle(void *unused)
{
    while (pause())
        CHECK(false);
    return unused;
}

static void wait_in_write_beside_thread(void)
{
    job_spawn(idle, 0);
    wait_in_write();
}

static void *idle_at_stack_end(void *unused)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &size);
    volatile char filler[(char *)&size - (char *)lowest - 6000];
    filler[0] = 0;
    idle(unused);
    return filler[0] ? NULL : unused;
}

static void wait_in_write_beside_full_stack(void)
{
    job_spawn(idle_at_stack_end, 256 << 10);
    wait_in_write();
}

static void wait_on_coroutine(void)
{
    static ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(32 << 10), .ss_size = 32 << 10};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, wait_in_read, 0);
    swapcontext(&caller, &coroutine);
}

static void handle_by_waiting(int signal)
{
    (void)signal;
    wait_in_read();
}

static void wait_in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_by_waiting}, NULL);
    raise(SIGUSR1);
}

static void wait_in_constructor(void)
{
    CHECK(dlopen(getenv("LIBRARY"), RTLD_NOW));
}

const struct job_mode waiting_modes[] = {
    {"read", wait_in_read},
    {"poll", wait_in_poll},
    {"epoll", wait_in_epoll},
    {"sigsuspend", wait_in_sigsuspend},
    {"semaphore", wait_in_semaphore},
    {"sleep", wait_in_sleep},
    {"select", wait_in_select},
    {"write", wait_in_write},
    {"write-beside-thread", wait_in_write_beside_thread},
    {"write-beside-full-stack", wait_in_write_beside_full_stack},
    {"coroutine", wait_on_coroutine},
    {"handler", wait_in_handler},
    {"constructor", wait_in_constructor},
    {0},
};
