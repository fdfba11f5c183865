// job MODE: prints "ready", then "unharmed" after SIGTERM, or "harmed" and the check that failed.
#include "job.h"

#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

volatile sig_atomic_t job_done;

void job_fail(const char *file, int line, const char *condition)
{
    dprintf(STDOUT_FILENO, "harmed %s:%d: %s\n", file, line, condition);
    _exit(1);
}

void job_ready(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
}

void job_spawn(void *(*run)(void *), size_t stack_size)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(!stack_size || pthread_attr_setstacksize(&attributes, stack_size) == 0);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    CHECK(pthread_create(&thread, &attributes, run, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void job_spin(unsigned rounds)
{
    for (volatile unsigned i = 0; i < rounds; i++) {
    }
}

static void finish(int signal)
{
    (void)signal;
    job_done = true;
}

static const struct job_mode *find_mode(const struct job_mode *mode, const char *name)
{
    while (mode->name && strcmp(mode->name, name) != 0)
        mode++;
    return mode->name ? mode : NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    const struct job_mode *mode = find_mode(waiting_modes, argv[1]);
    CHECK(mode || (mode = find_mode(working_modes, argv[1])));

    static char alternate[1 << 16];
    stack_t stack = {.ss_sp = alternate, .ss_size = sizeof(alternate)};
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGHUP);
    CHECK(sigaltstack(&stack, NULL) == 0 && sigprocmask(SIG_SETMASK, &mask, NULL) == 0);
    CHECK(sigaction(SIGTERM, &(struct sigaction){.sa_handler = finish}, NULL) == 0);
    fesetround(FE_TOWARDZERO);

    int key = pkey_alloc(0, PKEY_DISABLE_WRITE); // on x86, saved beyond the vector registers

    mode->run();

    CHECK(job_done);
    CHECK(key < 0 || pkey_get(key) == PKEY_DISABLE_WRITE);
    CHECK(fegetround() == FE_TOWARDZERO);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate && stack.ss_flags == 0);
    CHECK(sigprocmask(SIG_SETMASK, NULL, &mask) == 0);
    for (int signal = 1; signal < SIGRTMIN - 2; signal++)
        CHECK(sigismember(&mask, signal) == (signal == SIGHUP));
    dprintf(STDOUT_FILENO, "unharmed\n");
    return 0;
}
