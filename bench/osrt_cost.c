// For osrt.py: prints the nanoseconds that each kind of call takes, at best of some rounds.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define ROUNDS 20
#define CALLS 1000
#define DEPTH 30

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void fail_to_close(void)
{
    close(-1);
}

// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noinline)) double time_at_depth(void (*call)(void), int depth)
{
    volatile double time; // keeps the frame
    if (depth) {
        time = time_at_depth(call, depth - 1);
        return time;
    }
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = clock_now();
        for (int i = 0; i < CALLS; i++)
            call();
        int64_t taken = clock_now() - start;
        best = MIN(best, taken);
    }
    return (double)best / CALLS;
}

static void *measure(void *unused)
{
    printf("%f %f\n", time_at_depth(lock, DEPTH), time_at_depth(fail_to_close, DEPTH));
    return unused;
}

// On a thread, since glibc's locks are cheaper in a process that has only one.
int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, measure, NULL) || pthread_join(thread, NULL);
}
