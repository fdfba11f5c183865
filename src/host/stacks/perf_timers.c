#include <errno.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/proc.h"
#include "host/stacks/perf_process.h"
#include "host/stacks/perf_ring.h"

#define LAST_PATIENCE (100 * MILLISECOND)
#define LONGEST_HAND_OVER (2 * SECOND)

struct followed {
    struct perf_process *process;
    struct errand *errand; // NULL once it has finished
};

struct timers {
    int64_t period;
    bool in_kernel_too;
    raw_sample_receiver *receiver;
    void *context;
    VECTOR(struct followed) processes;
};

static bool can_sample(pid_t tid, bool in_kernel_too)
{
    struct perf_ring ring;
    if (!perf_ring_open(tid, SECOND, in_kernel_too, &ring))
        return false;
    perf_ring_close(&ring);
    return true;
}

static struct error *refusal(int failure)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/sys/kernel/perf_event_paranoid");
    long level = text ? strtol(text, NULL, 10) : 0;
    if (failure == ENOBUFS)
        return error_new(ERROR_PERMISSION, "no memory may be locked for perf; raise 'ulimit -l'");
    if (level > 2)
        return error_new(ERROR_PERMISSION,
                         "kernel.perf_event_paranoid is %ld; have it set to 2 or less", level);
    return error_new(ERROR_PERMISSION,
                     "perf_event_open is refused (%s); allow it in the container's seccomp profile",
                     strerror(failure));
}

static struct error *open_timers(int hertz, raw_sample_receiver *receiver, void *context,
                                 void **out)
{
    bool in_kernel_too = can_sample(0, true);
    if (!in_kernel_too && !can_sample(0, false))
        return refusal(errno);
    struct timers *timers = *out = malloc(sizeof(*timers));
    if (!timers)
        return error_no_memory();
    *timers = (struct timers){SECOND / hertz, in_kernel_too, receiver, context, {0}};
    return NULL;
}

static struct followed *find(const struct timers *timers, pid_t pid)
{
    VECTOR_EACH (followed, &timers->processes)
        if (followed->process->pid == pid)
            return followed;
    return NULL;
}

static void run(void *process)
{
    perf_process_run(process);
}

static void discard(void *context)
{
    struct perf_process *process = context;
    VECTOR_EACH (sample, &process->samples)
        raw_sample_free(sample);
    vector_free(&process->samples);
    free(process);
}

static bool follow(void *state, pid_t pid, const struct sample_python *python)
{
    (void)python;
    struct timers *timers = state;
    if (find(timers, pid))
        return true;
    SCOPED(memory) struct perf_process *process = malloc(sizeof(*process));
    if (!process || !vector_reserve(&timers->processes, timers->processes.count + 1))
        return false;
    *process = (struct perf_process){.pid = pid,
                                     .period = timers->period,
                                     .in_kernel_too = timers->in_kernel_too,
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    struct errand *errand = errand_start(run, process);
    return errand && vector_push(&timers->processes, (struct followed){TAKE(process), errand});
}

static int64_t receive(void *state, int64_t patience)
{
    struct timers *timers = state;
    if (patience > 0)
        clock_sleep(patience);
    VECTOR_EACH (followed, &timers->processes) {
        struct perf_process *process = followed->process;
        pthread_mutex_lock(&process->lock);
        VECTOR_EACH (sample, &process->samples)
            timers->receiver(timers->context, *sample);
        process->samples.count = process->bytes = 0;
        pthread_mutex_unlock(&process->lock);
    }
    return clock_now() - LONGEST_HAND_OVER;
}

static uint64_t losses(void *timers, pid_t pid)
{
    const struct followed *followed = find(timers, pid);
    return followed ? followed->process->losses : 0;
}

static void finish(void *timers, pid_t pid)
{
    struct followed *followed = find(timers, pid);
    if (!followed || !followed->errand)
        return;
    followed->process->stops = true;
    if (errand_finish_unless_stuck(followed->errand, clock_now() + LAST_PATIENCE))
        followed->errand = NULL;
}

static void leave(void *state, pid_t pid)
{
    struct timers *timers = state;
    struct followed *followed = find(timers, pid);
    if (!followed)
        return;
    followed->process->stops = true;
    if (followed->errand)
        errand_abandon(followed->errand, discard);
    else
        discard(followed->process);
    *followed = timers->processes.items[--timers->processes.count];
}

static void close_timers(void *state)
{
    struct timers *timers = state;
    while (timers->processes.count)
        leave(timers, timers->processes.items[0].process->pid);
    vector_free(&timers->processes);
    free(timers);
}

static const char *limitation(void *state)
{
    const struct timers *timers = state;
    return timers->in_kernel_too
               ? "sampled without eBPF, so without kernel frames; run gputap as root for those"
               : "time in the kernel is not sampled; run gputap as root, or have "
                 "kernel.perf_event_paranoid set to 1";
}

const struct timers_type perf_timers = {
    .open = open_timers,
    .close = close_timers,
    .follow = follow,
    .receive = receive,
    .losses = losses,
    .leave = leave,
    .finish = finish,
    .limitation = limitation,
};
