// Threads that could run, and are kept off the CPU: by a cgroup's quota, or by other threads.
// The GPU's queue may hide such waits, so the time is doubted, not lost.
#include <inttypes.h>

#include "analysis/counters/scheduling.h"
#include "analysis/rules/rule.h"

#define LEAST_THROTTLED_PERIODS 3
#define LEAST_THROTTLED_PERCENT 10
#define LEAST_WAIT 50000000
#define LEAST_WAIT_PERCENT 20
#define OWN_LOAD 0.8 // of the allowed cores, above which the job crowds itself

static bool is_throttled(const struct process_schedule *process)
{
    return process->throttled_periods >= LEAST_THROTTLED_PERIODS &&
           percent(process->throttled_periods, process->periods) >= LEAST_THROTTLED_PERCENT;
}

static double cores_used(const struct schedule *totals)
{
    return (double)totals->running / (double)totals->observed;
}

static void find_throttling(struct inquiry *inquiry, const struct process_schedule *process,
                            const struct thread_schedule *busiest)
{
    if (!is_throttled(process))
        return;
    struct finding *finding =
        finding_add(inquiry, &cpu_throttling_rule, process->totals.process, UNKNOWN);
    finding->severity = SEVERITY_WARNING;
    finding->title = "The container's CPU limit throttles the job";
    SAY(finding,
        "Its cgroup used up a quota of %.3g cores in %" PRId64 " of %" PRId64
        " periods, and was stopped for the rest of each. This process used %.2f cores.",
        process->quota, process->throttled_periods, process->periods, cores_used(&process->totals));
    if (busiest) {
        SAY(finding, " Its busiest thread, %.40s, waited %s of %s for a core.", busiest->subject,
            TIME(busiest->totals.runnable), TIME(busiest->totals.observed));
        finding->doubted = busiest->totals.runnable;
    }
    finding->advice =
        "Raise or remove the CPU limit (resources.limits.cpu, docker --cpus, CPUQuota=). Or fit "
        "the job into it: libraries size their pools by the host's cores, so set OMP_NUM_THREADS "
        "and the loader's num_workers.";
}

static void find_contention(struct inquiry *inquiry, const struct process_schedule *process,
                            const struct thread_schedule *busiest)
{
    if (!busiest || is_throttled(process) || busiest->totals.runnable < LEAST_WAIT)
        return;
    const struct schedule *thread = &busiest->totals;
    double share = percent(thread->runnable, process->totals.observed);
    if (share < LEAST_WAIT_PERCENT)
        return;
    struct finding *finding = finding_add(inquiry, &cpu_contention_rule, thread->process, UNKNOWN);
    finding->severity = SEVERITY_WARNING;
    finding->doubted = thread->runnable;
    SAY(finding,
        "The busiest thread, %.40s, was ready to run and had no core for %s, %.0f%% of the time, "
        "and was preempted %" PRId64 " times. The process used %.2f of the %.0f cores that it may "
        "run on.",
        busiest->subject, TIME(thread->runnable), share, thread->involuntary,
        cores_used(&process->totals), process->allowed);
    if (cores_used(&process->totals) >= OWN_LOAD * process->allowed) {
        finding->title = "The job has more busy threads than cores";
        finding->advice = "Lower OMP_NUM_THREADS or torch.set_num_threads(), or allow the process "
                          "more cores (taskset, cpuset, --cpus-per-task).";
    } else {
        finding->title = "The job competes with other processes for the CPU";
        finding->advice =
            "See what else runs on those cores, with top. If it is the job's other ranks and "
            "loader workers, lower num_workers and OMP_NUM_THREADS, or give each rank cores of "
            "its own.";
    }
}

static int64_t demand_of(const struct thread_schedule *thread)
{
    return thread->totals.running + thread->totals.runnable;
}

static void judge_all(struct inquiry *inquiry,
                      void (*judge)(struct inquiry *, const struct process_schedule *,
                                    const struct thread_schedule *busiest))
{
    SCOPED(scheduling) struct scheduling scheduling = {0};
    if ((inquiry->error = scheduling_read(inquiry->trace, &scheduling)))
        return;
    // Launchers and loader workers are judged only if nothing else is.
    bool any_examined = false;
    for (uint32_t id = 0; id < inquiry->trace->processes.count; id++)
        any_examined |= inquiry->subjects[id].time > 0;
    size_t next = 0; // the threads are in the order of their processes
    for (uint32_t id = 0; id < inquiry->trace->processes.count; id++) {
        const struct thread_schedule *busiest = NULL;
        for (size_t left = scheduling.processes[id].threads; left; left--) {
            const struct thread_schedule *thread = &scheduling.threads.items[next++];
            busiest = !busiest || demand_of(thread) > demand_of(busiest) ? thread : busiest;
        }
        if (scheduling.processes[id].totals.observed &&
            (inquiry->subjects[id].time || !any_examined))
            judge(inquiry, &scheduling.processes[id], busiest);
    }
}

static void compare_throttling(struct inquiry *inquiry)
{
    judge_all(inquiry, find_throttling);
}

static void compare_contention(struct inquiry *inquiry)
{
    judge_all(inquiry, find_contention);
}

const struct rule cpu_throttling_rule = {.name = "cpu_throttling", .compare = compare_throttling};
const struct rule cpu_contention_rule = {.name = "cpu_contention", .compare = compare_contention};
