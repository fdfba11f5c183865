#include "probe/cuda/work_gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "probe/probe.h"

#define UNSEEN_CALLS_END MILLISECOND // those that began before we listened
#define CALL_PATIENCE (50 * MILLISECOND)
#define LONGEST_HOLD (100 * MILLISECOND)
#define POLL 20000 // ns
#define SEATS 64

static _Atomic pthread_t inside[SEATS], keeper;
static _Atomic int64_t closed_until;

static void nap(long nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

static void replace_one(pthread_t old, pthread_t new)
{
    for (size_t i = 0; i < SEATS; i++)
        if (atomic_compare_exchange_strong(&inside[i], &(pthread_t){old}, new))
            return;
}

static bool is_closed(void)
{
    return wire_now() < closed_until;
}

void work_gate_note_call(const struct cupti_callback_data *call)
{
    pthread_t self = pthread_self();
    if (self == keeper)
        return;
    if (call->site != CUPTI_CALL_ENTER) {
        replace_one(self, 0);
        return;
    }
    // Seated first, so that either the keeper sees this thread or this thread sees the gate closed.
    for (replace_one(0, self); is_closed(); replace_one(0, self)) {
        replace_one(self, 0);
        while (is_closed())
            nap(POLL);
    }
}

void work_gate_close(void)
{
    keeper = pthread_self();
    nap(UNSEEN_CALLS_END);
    int64_t now = wire_now();
    closed_until = now + LONGEST_HOLD;
    for (size_t i = 0; i < SEATS; i++)
        while (inside[i] && wire_now() < now + CALL_PATIENCE)
            nap(POLL);
}

void work_gate_open(void)
{
    closed_until = 0;
    keeper = 0;
}

void work_gate_forget(void)
{
    for (size_t i = 0; i < SEATS; i++)
        inside[i] = 0;
}
