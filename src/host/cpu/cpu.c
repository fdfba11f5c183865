#include "host/cpu/cpu.h"

#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/proc.h"
#include "host/cpu/quota.h"
#include "host/cpu/resident.h"
#include "host/cpu/threads.h"
#include "trace/counter_names.h"

#define MOST_CORES 8192

struct watched {
    struct threads threads;
    struct quotas quotas;
    int64_t cpu_time, sampled_at; // 0 at first
    bool has_ended;
    uint32_t totals[THREAD_TOTAL_COUNT], resident, periods, throttled_periods, throttled;
};

struct cpu {
    const struct sampler_options *options;
    VECTOR(struct watched) processes; // by target
    long spare_fds;
};

static uint32_t define(const struct watched *process, struct series series)
{
    series.target = process->threads.target;
    return sampler_series(process->threads.sampler, &series);
}

static bool watch(struct watched *process)
{
    const struct threads *threads = &process->threads;
    for (int i = 0; i < THREAD_TOTAL_COUNT; i++)
        process->totals[i] = define(process, thread_series[i]);
    process->resident = resident_series(threads->sampler, threads->target);
    process->throttled = define(process, (struct series){.name = CPU_THROTTLED, .unit = "cores"});
    process->periods =
        define(process, (struct series){.name = CPU_PERIODS, .unit = "/s", .is_detail = true});
    process->throttled_periods = define(
        process, (struct series){.name = CPU_THROTTLED_PERIODS, .unit = "/s", .is_detail = true});

    struct cgroup group;
    if (cgroup_find(threads->pid, "cpu", &group))
        return quotas_find(group, &process->quotas);
    sampler_status(threads->sampler, threads->target, SOURCE_RECORDED,
                   "throttling is unknown, as the job's cgroup is not mounted here; run gputap on "
                   "the host or in the job's container");
    return true;
}

static struct error *start(struct sampler *sampler, const struct sampler_options *options,
                           void **state)
{
    struct cpu *cpu = *state = calloc(1, sizeof(*cpu));
    if (!cpu)
        return error_no_memory();
    cpu->options = options;
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    cpu->spare_fds = (long)(files.rlim_cur / 2);
    if (access("/proc/self/schedstat", R_OK) != 0)
        sampler_status(sampler, ALL_TARGETS, SOURCE_RECORDED,
                       "threads' times are unknown, as this kernel or sandbox has no "
                       "/proc/PID/schedstat; it needs Linux with CONFIG_SCHED_INFO");
    return NULL;
}

static void record_limits(struct sampler *sampler, const struct watched *process, int64_t now)
{
    struct series limit = {.name = CPU_QUOTA, .unit = "cores", .is_detail = true};
    if (process->quotas.cores > 0)
        sampler_level(sampler, define(process, limit), now, process->quotas.cores);
    cpu_set_t allowed[MOST_CORES / CPU_SETSIZE];
    limit.name = CPU_ALLOWED;
    if (sched_getaffinity(process->threads.pid, sizeof(allowed), allowed) == 0)
        sampler_level(sampler, define(process, limit), now, CPU_COUNT_S(sizeof(allowed), allowed));
}

static void record_throttling(struct sampler *sampler, struct watched *process, int64_t from,
                              int64_t to)
{
    struct throttling added = quotas_advance(&process->quotas);
    if (!from || !process->quotas.groups.count)
        return;
    sampler_amount(sampler, process->periods, from, to, (double)added.periods);
    sampler_amount(sampler, process->throttled_periods, from, to, (double)added.throttled_periods);
    sampler_amount(sampler, process->throttled, from, to, (double)added.time / SECOND);
}

/** Unlike the sum of the threads' times, this includes those that have ended. 0 if unknown. */
static int64_t cpu_time_of(pid_t pid)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return nanoseconds_of(time);
}

static void forget(struct watched *process)
{
    if (process->has_ended)
        return;
    threads_free(&process->threads);
    quotas_free(&process->quotas);
    process->has_ended = true;
}

static void watch_newcomers(struct sampler *sampler, struct cpu *cpu)
{
    for (size_t i = cpu->processes.count; i < cpu->options->target_count; i++) {
        const struct sampler_target *target = &cpu->options->targets[i];
        struct watched process = {
            .threads = {sampler, i, target->pid, .spare_fds = &cpu->spare_fds}};
        if (!vector_push(&cpu->processes, process))
            return sampler_dropped(sampler, i, 1);
        if (!target->has_ended && !watch(vector_last(&cpu->processes)))
            sampler_dropped(sampler, i, 1);
    }
}

static void sample(struct sampler *sampler, void *state)
{
    struct cpu *cpu = state;
    watch_newcomers(sampler, cpu);
    int64_t to = clock_now();
    VECTOR_EACH (process, &cpu->processes) {
        if (cpu->options->targets[process->threads.target].has_ended) {
            forget(process);
            continue;
        }
        int64_t from = process->sampled_at;
        process->sampled_at = to;
        if (!from)
            record_limits(sampler, process, to);
        double sums[THREAD_TOTAL_COUNT] = {0};
        int64_t cpu_time = cpu_time_of(process->threads.pid);
        threads_sample(&process->threads, from, to, sums);
        if (cpu_time && process->cpu_time)
            sums[THREAD_RUNNING] = (double)(cpu_time - process->cpu_time) / SECOND;
        process->cpu_time = cpu_time;
        for (int i = 0; from && i < THREAD_TOTAL_COUNT; i++)
            if (process->threads.list.count || (i == THREAD_RUNNING && cpu_time))
                sampler_amount(sampler, process->totals[i], from, to, sums[i]);
        record_throttling(sampler, process, from, to);
        resident_record(sampler, process->resident, process->threads.pid, to);
    }
}

static void stop(void *state)
{
    struct cpu *cpu = state;
    VECTOR_EACH (process, &cpu->processes)
        forget(process);
    vector_free(&cpu->processes);
    free(cpu);
}

const struct sampler_type cpu_sampler = {
    .interval = 50 * MILLISECOND,
    .most_load = 0.03,
    .start = start,
    .sample = sample,
    .stop = stop,
};
