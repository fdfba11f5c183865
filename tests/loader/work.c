// Jobs that keep busy.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "job.h"

static void hold_registers(void)
{
    job_ready();
    errno = EDOM;
    while (!job_done) {
        job_hold_registers();
        CHECK(errno == EDOM);
    }
}

static void run_sequences(void)
{
    job_ready();
    for (; !job_done; job_spin(10000))
        job_run_sequence();
}

static void *churn_heap(void *unused)
{
    struct {
        unsigned char *bytes;
        size_t size;
    } blocks[64] = {0};
    for (unsigned seed = 1; !job_done; job_spin(20)) {
        unsigned slot = rand_r(&seed) % 64;
        CHECK(!blocks[slot].bytes || blocks[slot].bytes[blocks[slot].size - 1] == slot);
        free(blocks[slot].bytes);
        blocks[slot].size = 1 + rand_r(&seed) % 5000;
        blocks[slot].bytes = malloc(blocks[slot].size);
        blocks[slot].bytes[blocks[slot].size - 1] = slot;
    }
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void allocate(void)
{
    job_spawn(do_nothing, 0); // from now on malloc takes locks
    job_ready();
    churn_heap(NULL);
}

static pthread_t main_thread;
static atomic_int signals_sent, signals_taken;
static atomic_bool sender_done;

static void take_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    CHECK(info->si_value.sival_int == signals_taken++);
    job_spin(20000);
}

static void *send_signals(void *unused)
{
    for (; !job_done; clock_sleep(200 * MICROSECOND))
        if (signals_sent - signals_taken < 8 &&
            pthread_sigqueue(main_thread, SIGRTMIN, (union sigval){signals_sent}) == 0)
            signals_sent++;
    sender_done = true;
    return unused;
}

// Every signal must arrive once, in order.
static void take_signals(void)
{
    main_thread = pthread_self();
    struct sigaction action = {.sa_sigaction = take_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN, &action, NULL);
    job_spawn(send_signals, 0);
    hold_registers();
    while (!sender_done || signals_taken < signals_sent)
        clock_sleep(MILLISECOND);
}

static void fork_children(void)
{
    job_ready();
    while (!job_done) {
        pid_t child = fork();
        if (child == 0)
            _exit(dlopen("libresolv.so.2", RTLD_NOW) ? 0 : 1);
        int status;
        while (waitpid(child, &status, 0) < 0)
            CHECK(errno == EINTR && job_done);
        CHECK(status == 0);
    }
}

static void start_threads(void)
{
    job_ready();
    while (!job_done) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
        job_spin(20000);
    }
}

static void *exec_soon(void *unused)
{
    const char *longest = getenv("LIFETIME_MS");
    CHECK(longest);
    clock_sleep(MILLISECOND * (1 + clock_now() % strtol(longest, NULL, 10)));
    execl("/proc/self/exe", "job", "exec", NULL);
    CHECK(false);
    return unused;
}

// Never ends well, since a new program forgets SIGTERM; it says "ready" for as long as it lives.
static void exec_again(void)
{
    job_spawn(exec_soon, 0);
    hold_registers();
}

const struct job_mode working_modes[] = {
    {"registers", hold_registers}, {"rseq", run_sequences},
    {"malloc", allocate},          {"signals", take_signals},
    {"fork", fork_children},       {"threads", start_threads},
    {"exec", exec_again},          {0},
};
