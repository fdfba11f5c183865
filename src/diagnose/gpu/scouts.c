#include "diagnose/gpu/scouts.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/expendable.h"
#include "base/futex.h"

void *scouts_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct error *scouts_open(struct scouts *scouts, void (*start)(void *context), void *context)
{
    pid_t child = expendable_fork("gputap-health", -1);
    if (child < 0)
        return error_os(errno, "cannot start a process to examine the GPUs");
    if (child == 0) {
        start(context);
        scouts->are_started = true;
        for (;;)
            pause();
    }
    scouts->child = child;
    return NULL;
}

void scouts_recall(struct scouts *scouts)
{
    scouts->is_closing = true;
    futex_wake(&scouts->is_closing);
}

static bool are_worth_waiting_for(const struct scouts *scouts)
{
    if (!scouts->are_started)
        return true;
    for (uint32_t i = 0; i < MIN(scouts->count, MAX_SCOUTS); i++) {
        const struct scout *scout = scouts->items[i];
        if (!scout ||
            (!scout->is_done && (!scout->call || clock_now() - scout->since < SCOUT_PATIENCE)))
            return true;
    }
    return false;
}

void scouts_close(struct scouts *scouts, int64_t deadline)
{
    if (!scouts->child)
        return;
    while (are_worth_waiting_for(scouts) && clock_now() < deadline &&
           expendable_is_alive(scouts->child))
        clock_sleep(MILLISECOND);
    scouts->has_crashed = !expendable_is_alive(scouts->child);
    scouts->ended_at = clock_now();
    expendable_end(scouts->child);
    scouts->child = 0;
}

int64_t scout_waited(const struct scout *scout)
{
    if (scout->is_done || !scout->call || scout->scouts->has_crashed)
        return 0;
    return MAX(scout->scouts->ended_at - scout->since, 0);
}

static void *run_scout(void *self)
{
    struct scout *scout = self;
    scout->run(self);
    scout->is_done = true;
    return NULL;
}

void scout_start(struct scouts *scouts, struct scout *scout, void (*run)(void *self))
{
    scout->scouts = scouts;
    scout->run = run;
    uint32_t slot = scouts->count++;
    if (slot >= MAX_SCOUTS)
        return;
    scouts->items[slot] = scout;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_scout, scout) == 0)
        pthread_detach(thread);
}

void scout_enter(struct scout *scout, const char *call)
{
    scout->since = clock_now();
    scout->call = call;
}

bool scout_rest(struct scout *scout, int64_t duration)
{
    scout->call = NULL;
    futex_wait(&scout->scouts->is_closing, false, clock_now() + duration);
    return !scout->scouts->is_closing;
}

void scout_await_recall(struct scout *scout)
{
    while (scout_rest(scout, SECOND))
        continue;
}
