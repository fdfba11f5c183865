#include "base/errand.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/thread.h"

#define LOOK_INTERVAL (2 * MILLISECOND)
#define SLEEPING_LOOKS 5
#define LONGEST_OVERTIME (10 * SECOND)

struct errand {
    pthread_t thread;
    void (*work)(void *context), (*discard)(void *context);
    void *context;
    _Atomic pid_t tid;
    atomic_bool one_has_left; // of the thread and the caller; the other cleans up
};

static void leave(struct errand *errand)
{
    if (!atomic_exchange(&errand->one_has_left, true))
        return;
    errand->discard(errand->context);
    free(errand);
}

static void *run(void *argument)
{
    struct errand *errand = argument;
    errand->tid = gettid();
    errand->work(errand->context);
    leave(errand);
    return NULL;
}

struct errand *errand_start(void (*work)(void *context), void *context)
{
    struct errand *errand = malloc(sizeof(*errand));
    if (!errand)
        return NULL;
    *errand = (struct errand){.work = work, .context = context};
    if (thread_start(&errand->thread, run, errand) == 0)
        return errand;
    free(errand);
    return NULL;
}

bool errand_finish(struct errand *errand, int64_t deadline)
{
    struct timespec end = timespec_of(clock_read(CLOCK_REALTIME) + (deadline - clock_now()));
    if (pthread_timedjoin_np(errand->thread, NULL, &end))
        return false;
    free(errand);
    return true;
}

static bool sleeps(const struct errand *errand)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/self/task/%d/status", errand->tid);
    return status && proc_state(status) != 'R';
}

bool errand_finish_unless_stuck(struct errand *errand, int64_t deadline)
{
    for (int looks = 0; looks < SLEEPING_LOOKS && clock_now() < deadline + LONGEST_OVERTIME;
         looks = sleeps(errand) ? looks + 1 : 0)
        if (errand_finish(errand, MAX(deadline, clock_now() + LOOK_INTERVAL)))
            return true;
    return false;
}

void errand_abandon(struct errand *errand, void (*discard)(void *context))
{
    pthread_detach(errand->thread);
    errand->discard = discard;
    leave(errand);
}
