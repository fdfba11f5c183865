// Follows each worker's steps, and decides when a job is captured or diagnosed: one at a time.
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/proc.h"
#include "watch/incident.h"
#include "watch/incident_folder.h"
#include "watch/part.h"

#define NORMAL_LIFETIME (360 * MINUTE)
#define NORMAL_INTERVAL (30 * MINUTE) // the least between two of one job
#define FIRST_NORMAL_RETRY (15 * SECOND)
#define GAP_MEMORY (360 * MINUTE)
#define LONGEST_EXCUSE (10 * MINUTE) // for silence, that earlier gaps can give
#define RAREST_DIAGNOSIS (5 * MINUTE)
#define STALE (5 * SECOND)

struct job {
    char *name;
    struct normal_capture normal;
    int64_t next_normal, normal_retry;
    struct rise rise; // that waits for its capture; zeroed if none does
    pid_t risen;
    int64_t slow_reported; // when the last such incident ended
    int64_t next_slow, next_hang;
    int64_t diagnosed, diagnosis_pause;
};

struct worker {
    struct watched *watched;
    struct job *job; // NULL until it steps
    struct baseline *baseline;
    uint64_t next_step;
    int64_t last_end;
    int64_t gaps[2], gaps_since;   // the longest between steps: of late, and in the time before
    bool is_reported, is_doubtful; // its present silence
    bool trains; // its steps follow each other without a break, as a server's do not
};

struct triggers {
    const struct watch_options *options;
    VECTOR(struct worker) workers;
    VECTOR(struct job *) jobs;
    struct errand *errand; // of the task
    struct task *task;
    struct job *task_job;
    void (*work)(void *task);
};

#define EACH_WORKER(worker, triggers, its_job)                                                     \
    VECTOR_EACH (worker, &(triggers)->workers)                                                     \
        if (worker->job == (its_job))

static struct error *start(const struct watch_options *options, struct store *store, void **state)
{
    (void)store;
    incident_remove_draft(options);
    if (options->stays_outside || !(options->triggers.on_slow_steps || options->triggers.on_hang))
        return NULL;
    struct triggers *triggers = malloc(sizeof(*triggers));
    if (!triggers)
        return error_no_memory();
    *triggers = (struct triggers){.options = options};
    *state = triggers;
    return NULL;
}

static void add(void *state, struct watched *watched)
{
    struct triggers *triggers = state;
    if (vector_push(&triggers->workers, (struct worker){.watched = watched}))
        watched_hold(watched);
}

static void drop_normal(struct job *job)
{
    SCOPED(fd) int fd = take_fd(&job->normal.fd);
}

static void job_free(struct job *job)
{
    drop_normal(job);
    free(job->name);
    free(job);
}

/** NULL when out of memory. */
static struct job *job_of(struct triggers *triggers, struct watched *watched)
{
    SCOPED(memory) char *name = watched_job(watched);
    if (name && !*name) {
        free(name);
        name = asprintf(&name, "%d", watched->pid) < 0 ? NULL : name;
    }
    VECTOR_EACH (job, &triggers->jobs)
        if (name && strcmp((*job)->name, name) == 0)
            return *job;
    SCOPED(memory) struct job *job = malloc(sizeof(*job));
    if (!name || !job || !vector_push(&triggers->jobs, job))
        return NULL;
    *job = (struct job){.name = TAKE(name), .normal.fd = -1, .normal_retry = FIRST_NORMAL_RETRY};
    return TAKE(job);
}

static void note_gap(struct worker *worker, int64_t end)
{
    if (end - worker->gaps_since > GAP_MEMORY) {
        worker->gaps[1] = worker->gaps[0];
        worker->gaps[0] = 0;
        worker->gaps_since = end;
    }
    if (worker->last_end && (!worker->is_reported || worker->is_doubtful))
        worker->gaps[0] = MAX(worker->gaps[0], end - worker->last_end);
    worker->last_end = MAX(worker->last_end, end);
    worker->is_reported = false;
}

static void read_steps(struct triggers *triggers, struct worker *worker)
{
    if (worker->next_step == worker->watched->totals.steps)
        return;
    if (!worker->baseline && (worker->baseline = calloc(1, sizeof(*worker->baseline))))
        worker->baseline->ratio = 1 + triggers->options->triggers.slowdown / 100;
    struct job *job = worker->job = worker->baseline ? job_of(triggers, worker->watched) : NULL;
    struct watched_step steps[WATCHED_RECENT_STEPS];
    size_t count = watched_steps(worker->watched, &worker->next_step, steps, COUNT_OF(steps));
    for (size_t i = 0; job && i < count; i++) {
        worker->trains |= steps[i].start == worker->last_end;
        note_gap(worker, steps[i].end);
        struct rise rise;
        // The other ranks see the same rise a little later.
        if (!steps[i].is_disturbed &&
            baseline_add(worker->baseline, steps[i].start, steps[i].end, &rise) &&
            !job->rise.after && rise.start > job->slow_reported) {
            job->rise = rise;
            job->risen = worker->watched->pid;
        }
    }
}

static bool is_stopped(const struct worker *worker)
{
    return proc_state_of(worker->watched->pid) == 'T';
}

static bool is_silent(const struct triggers *triggers, const struct worker *worker)
{
    int64_t excuse = MIN(2 * MAX(worker->gaps[0], worker->gaps[1]), LONGEST_EXCUSE);
    int64_t least =
        MAX(triggers->options->triggers.silence, MAX(excuse, 3 * worker->baseline->level));
    int64_t now = clock_now(), known = worker->watched->steps_known_until;
    if (worker->is_reported || now - worker->last_end < least)
        return false;
    return now - known < STALE ? known - worker->last_end >= least : is_stopped(worker);
}

/** Takes the job's workers, also those that have made no step, with `first` first. */
static struct task *task_for(struct triggers *triggers, struct job *job, const struct worker *first)
{
    SCOPED(task) struct task *task = calloc(1, sizeof(*task));
    if (!task)
        return NULL;
    task->options = triggers->options;
    task->normal.fd = -1;
    task->usual_step = first->baseline->level;
    task->trains = first->trains;
    task->job = watched_job(first->watched);
    if (!task->job || !vector_reserve(&task->workers, triggers->workers.count))
        return NULL;
    VECTOR_EACH (worker, &triggers->workers) {
        SCOPED(memory) char *name = worker->job ? NULL : watched_job(worker->watched);
        if (worker->job != job &&
            !(name && worker->watched->role == ROLE_WORKER && strcmp(name, job->name) == 0))
            continue;
        struct party *slot = &task->workers.items[task->workers.count++];
        if (worker == first) {
            *slot = task->workers.items[0];
            slot = task->workers.items;
        }
        *slot = (struct party){watched_hold(worker->watched), worker->next_step,
                               worker->job && is_silent(triggers, worker)};
    }
    return TAKE(task);
}

static bool begin(struct triggers *triggers, struct job *job, struct task *task,
                  void (*work)(void *task))
{
    if (!task || !(triggers->errand = errand_start(work, task))) {
        task_free(task);
        return false;
    }
    triggers->task = task;
    triggers->task_job = job;
    triggers->work = work;
    return true;
}

static bool try_diagnosis(struct triggers *triggers, struct job *job)
{
    if (!triggers->options->triggers.on_hang || clock_now() < job->next_hang)
        return false;
    EACH_WORKER (worker, triggers, job) {
        bool is_new = worker->last_end > job->diagnosed;
        if ((!is_new && clock_now() < job->diagnosed + job->diagnosis_pause) ||
            !is_silent(triggers, worker))
            continue;
        if (is_new)
            job->diagnosis_pause = 0;
        struct task *task = task_for(triggers, job, worker);
        if (task)
            task->since = worker->last_end;
        return begin(triggers, job, task, task_diagnose_silence);
    }
    return false;
}

/** A rise within the cooldown waits for its end, unless it passes. */
static bool try_slowdown(struct triggers *triggers, struct job *job)
{
    struct rise rise = job->rise;
    const struct worker *risen = NULL;
    EACH_WORKER (worker, triggers, job)
        if (worker->watched->pid == job->risen)
            risen = worker;
    if (!risen || !triggers->options->triggers.on_slow_steps ||
        risen->baseline->level < (rise.before + rise.after) / 2)
        job->rise = (struct rise){0};
    if (!risen || !job->rise.after || clock_now() < job->next_slow)
        return false;
    struct task *task = task_for(triggers, job, risen);
    if (task) {
        task->since = rise.start;
        task->usual_step = rise.before;
        task->slow_step = rise.after;
        task->normal = job->normal;
        task->normal.fd = fcntl(job->normal.fd, F_DUPFD_CLOEXEC, 0);
    }
    return begin(triggers, job, task, task_capture_slowdown);
}

static bool is_outdated(const struct normal_capture *normal, const struct baseline *baseline)
{
    double change = (double)baseline->level / MAX(normal->level, 1),
           most = (1 + baseline->ratio) / 2;
    return normal->fd < 0 || clock_now() - normal->end > NORMAL_LIFETIME || change > most ||
           change < 1 / most;
}

static bool try_normal(struct triggers *triggers, struct job *job)
{
    if (!triggers->options->triggers.on_slow_steps || job->rise.after ||
        clock_now() < job->next_normal)
        return false;
    const struct worker *first = NULL;
    EACH_WORKER (worker, triggers, job) {
        const struct baseline *baseline = worker->baseline;
        if (!baseline->level || clock_now() - worker->last_end > 2 * (SECOND + baseline->level))
            continue;
        if (!baseline_is_calm(baseline))
            return false;
        first = first ?: worker;
    }
    return first && is_outdated(&job->normal, first->baseline) &&
           begin(triggers, job, task_for(triggers, job, first), task_capture_normal);
}

static void conclude_diagnosis(struct triggers *triggers, struct job *job, const struct task *task)
{
    const struct trigger_options *asked = &triggers->options->triggers;
    job->diagnosed = clock_now();
    job->diagnosis_pause = MIN(2 * job->diagnosis_pause ?: asked->silence, RAREST_DIAGNOSIS);
    if (!task->has_result)
        return;
    job->next_hang = clock_now() + asked->cooldown;
    EACH_WORKER (worker, triggers, job) {
        worker->is_doubtful = task->is_doubtful;
        VECTOR_EACH (party, &task->workers)
            worker->is_reported |=
                party->watched == worker->watched && party->steps == worker->next_step;
    }
}

static void conclude(struct triggers *triggers)
{
    SCOPED(task) struct task *task = TAKE(triggers->task);
    struct job *job = TAKE(triggers->task_job);
    int64_t now = clock_now(), cooldown = triggers->options->triggers.cooldown;
    triggers->errand = NULL;
    if (triggers->work == task_diagnose_silence) {
        conclude_diagnosis(triggers, job, task);
    } else if (triggers->work == task_capture_slowdown) {
        job->rise = (struct rise){0};
        job->slow_reported = now;
        job->next_slow = now + cooldown;
        job->next_normal = now + cooldown; // the new level may not last
    } else if (task->has_result) {
        drop_normal(job);
        job->normal = task->normal;
        task->normal.fd = -1;
        job->next_normal = now + NORMAL_INTERVAL;
        job->normal_retry = FIRST_NORMAL_RETRY;
    } else {
        job->next_normal = now + job->normal_retry;
        job->normal_retry = MIN(4 * job->normal_retry, NORMAL_LIFETIME);
    }
}

static void worker_free(struct worker *worker)
{
    watched_release(worker->watched);
    free(worker->baseline);
}

/** A job that has ended is remembered for its cooldowns, as it may be restarted. */
static void forget_ended_jobs(struct triggers *triggers)
{
    for (size_t i = triggers->jobs.count; i-- > 0;) {
        struct job *job = triggers->jobs.items[i];
        bool is_needed = job == triggers->task_job;
        EACH_WORKER (worker, triggers, job)
            is_needed = true;
        if (is_needed)
            continue;
        drop_normal(job);
        job->next_normal = 0;
        if (clock_now() < MAX(job->next_slow, job->next_hang))
            continue;
        job_free(job);
        triggers->jobs.items[i] = triggers->jobs.items[--triggers->jobs.count];
    }
}

static void tick(void *state)
{
    struct triggers *triggers = state;
    if (triggers->errand && errand_finish(triggers->errand, 0))
        conclude(triggers);
    for (size_t i = triggers->workers.count; i-- > 0;) {
        struct worker *worker = &triggers->workers.items[i];
        if (!worker->watched->has_ended) {
            read_steps(triggers, worker);
            continue;
        }
        worker_free(worker);
        *worker = triggers->workers.items[--triggers->workers.count];
    }
    forget_ended_jobs(triggers);
    // A slowdown may pass, and a hang stays.
    static bool (*const attempts[])(struct triggers *, struct job *) = {try_slowdown, try_diagnosis,
                                                                        try_normal};
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        VECTOR_EACH (job, &triggers->jobs)
            if (triggers->errand || attempts[i](triggers, *job))
                return;
}

static bool stop(void *state, int64_t deadline)
{
    struct triggers *triggers = state;
    if (triggers->errand) {
        triggers->task->is_cancelled = true;
        if (!errand_finish(triggers->errand, deadline))
            return false;
        task_free(triggers->task);
    }
    VECTOR_EACH (worker, &triggers->workers)
        worker_free(worker);
    VECTOR_EACH (job, &triggers->jobs)
        job_free(*job);
    vector_free(&triggers->workers);
    vector_free(&triggers->jobs);
    free(triggers);
    return true;
}

const struct watch_part trigger_part = {.start = start, .add = add, .tick = tick, .stop = stop};
