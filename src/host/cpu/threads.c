#include "host/cpu/threads.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/proc.h"
#include "trace/counter_names.h"

const struct series thread_series[THREAD_TOTAL_COUNT] = {
    [THREAD_RUNNING] = {.name = CPU_RUNNING, .unit = "cores"},
    [THREAD_RUNNABLE] = {.name = CPU_RUNNABLE, .unit = "cores"},
    [THREAD_VOLUNTARY] = {.name = CPU_VOLUNTARY, .unit = "/s"},
    [THREAD_INVOLUNTARY] = {.name = CPU_INVOLUNTARY, .unit = "/s"},
};

struct thread {
    pid_t id;
    int schedstat; // -1 unless it is kept open
    struct thread_stat stat;
    int64_t totals[THREAD_TOTAL_COUNT];
    uint32_t series[THREAD_TOTAL_COUNT], alive, core; // 0 until first needed
};

struct thread_stat thread_stat_parse(const char *text)
{
    struct thread_stat stat = {.core = UNKNOWN};
    // The name may hold blanks and brackets.
    const char *open = strchr(text, '('), *field = strrchr(text, ')');
    if (!open || !field || field < open)
        return stat;
    snprintf(stat.name, sizeof(stat.name), "%.*s", (int)(field - open - 1), open + 1);
    stat.core = (int)proc_stat_field(text, STAT_CORE);
    return stat;
}

static uint32_t define(const struct threads *threads, const struct thread *thread,
                       struct series series)
{
    char subject[sizeof(thread->stat.name) + 16];
    snprintf(subject, sizeof(subject), "%s %d", thread->stat.name, thread->id);
    series.target = threads->target;
    series.subject = subject;
    series.subject_id = thread->id;
    series.is_detail = true;
    return sampler_series(threads->sampler, &series);
}

/** The one file that is read of a thread that sleeps. False once the thread has ended. */
static bool read_times(struct threads *threads, struct thread *thread, int64_t *totals)
{
    SCOPED(fd) int fd = -1;
    if (thread->schedstat < 0)
        fd = proc_open(O_RDONLY, "/proc/%d/task/%d/schedstat", threads->pid, thread->id);
    if (fd >= 0 && *threads->spare_fds > 0) {
        thread->schedstat = take_fd(&fd);
        --*threads->spare_fds;
    }
    char text[80] = "", *rest;
    if (pread(MAX(fd, thread->schedstat), text, sizeof(text) - 1, 0) <= 0)
        return false;
    totals[THREAD_RUNNING] = strtoll(text, &rest, 10);
    totals[THREAD_RUNNABLE] = strtoll(rest, NULL, 10);
    return true;
}

static void read_switches(const struct threads *threads, const struct thread *thread,
                          int64_t *totals)
{
    SCOPED(memory)
    char *status = proc_read(NULL, "/proc/%d/task/%d/status", threads->pid, thread->id);
    totals[THREAD_VOLUNTARY] =
        proc_number(status, "voluntary_ctxt_switches", totals[THREAD_VOLUNTARY]);
    totals[THREAD_INVOLUNTARY] =
        proc_number(status, "nonvoluntary_ctxt_switches", totals[THREAD_INVOLUNTARY]);
}

static void note_core(const struct threads *threads, struct thread *thread, int64_t time)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/%d/task/%d/stat", threads->pid, thread->id);
    struct thread_stat stat = thread_stat_parse(text ?: "");
    bool is_first = !thread->alive;
    if (is_first) {
        thread->stat = stat;
        thread->alive = define(threads, thread, (struct series){.name = CPU_ALIVE});
        thread->core = define(threads, thread, (struct series){.name = CPU_CORE});
        sampler_level(threads->sampler, thread->alive, time, 1);
    }
    if (stat.core != UNKNOWN && (is_first || stat.core != thread->stat.core)) {
        thread->stat.core = stat.core;
        sampler_level(threads->sampler, thread->core, time, stat.core);
    }
}

static bool sample_thread(struct threads *threads, struct thread *thread, int64_t from, int64_t to,
                          double *sums)
{
    int64_t totals[THREAD_TOTAL_COUNT];
    memcpy(totals, thread->totals, sizeof(totals));
    if (!read_times(threads, thread, totals))
        return false;
    if (thread->alive && memcmp(totals, thread->totals, sizeof(totals)) == 0)
        return true;
    read_switches(threads, thread, totals);
    note_core(threads, thread, from ?: to);
    for (int i = 0; from && i < THREAD_TOTAL_COUNT; i++) {
        double added =
            (double)(totals[i] - thread->totals[i]) / (i <= THREAD_RUNNABLE ? SECOND : 1);
        if (added <= 0)
            continue;
        thread->series[i] = thread->series[i] ?: define(threads, thread, thread_series[i]);
        sampler_amount(threads->sampler, thread->series[i], from, to, added);
        sums[i] += added;
    }
    memcpy(thread->totals, totals, sizeof(totals));
    return true;
}

static void forget(struct threads *threads, const struct thread *thread)
{
    *threads->spare_fds += thread->schedstat >= 0;
    scoped_fd(&thread->schedstat);
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct thread *)left)->id, ((const struct thread *)right)->id);
}

static void add_new_threads(struct threads *threads)
{
    SCOPED(vector) pid_list ids = {0};
    proc_list(&ids, "/proc/%d/task", threads->pid);
    size_t known = threads->list.count, at = 0;
    VECTOR_EACH (id, &ids) {
        while (at < known && threads->list.items[at].id < *id)
            at++;
        bool is_new = at == known || threads->list.items[at].id != *id;
        if (is_new && !vector_push(&threads->list, (struct thread){.id = *id, .schedstat = -1}))
            sampler_dropped(threads->sampler, threads->target, 1);
    }
    if (threads->list.count > known)
        vector_sort(&threads->list, by_id);
}

void threads_sample(struct threads *threads, int64_t from, int64_t to,
                    double sums[THREAD_TOTAL_COUNT])
{
    add_new_threads(threads);
    size_t kept = 0;
    VECTOR_EACH (thread, &threads->list) {
        if (sample_thread(threads, thread, from, to, sums)) {
            threads->list.items[kept++] = *thread;
            continue;
        }
        if (thread->alive)
            sampler_level(threads->sampler, thread->alive, from, 0);
        forget(threads, thread);
    }
    threads->list.count = kept;
}

void threads_free(struct threads *threads)
{
    VECTOR_EACH (thread, &threads->list)
        forget(threads, thread);
    vector_free(&threads->list);
}
