#include "record/steps/step_sieve.h"

#include <math.h>

#include "base/clock.h"
#include "record/steps/rolling.h"
#include "record/steps/step_match.h"
#include "record/steps/step_window.h"
#include "trace/kept.h"

#define HELD_EVENTS (1 << 22)
#define MOST_KEPT_EVENTS 50000000
#define REPORT_DELAY (200 * MILLISECOND) // by when other processes have told of that time
#define LOSS_PATIENCE SECOND
#define RANK_PATIENCE (30 * SECOND)
#define LEAST_OVERLAP (5 * SECOND)
#define REMEMBERED_STEPS 64 // for matching ranks
#define MOST_NORMAL_CHOICES 16
#define NEAR_MEDIAN 0.1
#define BUCKETS_PER_OCTAVE 64

/** A process that steps, and its place in its step log. */
struct sifted {
    uint32_t process;
    struct recording *recording; // found anew for each advance
    struct step match;           // of the step being judged; `end` is 0 for none
    size_t next;
    int64_t forgotten; // steps before the log's first
    uint64_t seen;
    int64_t last_end, horizon;
    bool is_training;
    struct step_cursor cursor;
};

/** One iteration, as each process made it. */
struct pick {
    int64_t number, longest;
    struct clip_window hull;
    struct event *steps; // by sifted process; zeroed for one that has none
    size_t count;
};

struct step_sieve {
    recording_list *recordings;
    struct trace_writer *writer;
    struct rolling *rolling;
    int64_t threshold;
    size_t most_slow, normal_choices;
    VECTOR(struct sifted) processes;
    VECTOR(struct pick) slow;
    struct pick normal; // `steps` is NULL until there is one
    uint64_t durations[64 * BUCKETS_PER_OCTAVE], duration_count;
    int64_t slowest;
    size_t incomplete;
    bool is_over, failed;
};

#define EACH_INDEX(i, sieve) for (size_t i = 0; i < (sieve)->processes.count; i++)

static struct recording *recording_at(const struct step_sieve *sieve, size_t i)
{
    return sieve->processes.items[i].recording;
}

struct step_sieve *step_sieve_open(recording_list *recordings, struct trace_writer *writer,
                                   int64_t threshold, size_t most_slow)
{
    SCOPED(step_sieve) struct step_sieve *sieve = calloc(1, sizeof(*sieve));
    if (!sieve)
        return NULL;
    sieve->recordings = recordings;
    sieve->writer = writer;
    sieve->threshold = threshold;
    sieve->most_slow = most_slow;
    sieve->rolling = rolling_open(writer, HELD_EVENTS);
    return sieve->rolling ? TAKE(sieve) : NULL;
}

void step_sieve_close(struct step_sieve *sieve)
{
    if (!sieve)
        return;
    rolling_close(sieve->rolling);
    VECTOR_EACH (pick, &sieve->slow)
        free(pick->steps);
    vector_free(&sieve->slow);
    free(sieve->normal.steps);
    vector_free(&sieve->processes);
    free(sieve);
}

static int64_t median_duration(const struct step_sieve *sieve)
{
    uint64_t below = 0;
    for (size_t i = 0; sieve->duration_count && i < COUNT_OF(sieve->durations); i++)
        if (2 * (below += sieve->durations[i]) >= sieve->duration_count)
            return fmin(exp2((i + 0.5) / BUCKETS_PER_OCTAVE), sieve->slowest);
    return 0;
}

static size_t most_overlapping(const struct step_log *log, struct step other)
{
    size_t count = step_log_count(log), best = count, first = step_log_first_from(log, other.start);
    int64_t most = 0;
    for (size_t i = first - (first > 0); i < count && step_log_get(log, i).start < other.end; i++) {
        struct step step = step_log_get(log, i);
        int64_t overlap = MIN(step.end, other.end) - MAX(step.start, other.start);
        best = overlap > most ? i : best;
        most = MAX(most, overlap);
    }
    return best;
}

/** Fills in `matches` and the pick's figures. False if a rank has yet to end that iteration. */
static bool match_next_step(struct step_sieve *sieve, size_t own, struct pick *pick)
{
    const struct step_log *own_log = recording_steps(recording_at(sieve, own));
    size_t own_index = sieve->processes.items[own].next;
    struct step own_step = step_log_get(own_log, own_index);
    *pick = (struct pick){.number = UNKNOWN, .hull = {own_step.start, own_step.end}};
    EACH_INDEX (i, sieve) {
        const struct recording *recording = recording_at(sieve, i);
        const struct step_log *log = recording_steps(recording);
        bool in_lockstep =
            is_training_rank(recording) && is_training_rank(recording_at(sieve, own));
        size_t index = i == own      ? own_index
                       : in_lockstep ? step_match(log, own_log, own_index)
                                     : most_overlapping(log, own_step);
        bool exists = index < step_log_count(log);
        if (!exists && in_lockstep && recording_live(recording) && !sieve->is_over &&
            clock_now() < own_step.end + RANK_PATIENCE)
            return false;
        struct step step = exists ? step_log_get(log, index) : (struct step){0};
        if (step.start < (recording_since(recording) ?: INT64_MAX))
            step.end = 0;
        sieve->processes.items[i].match = step;
        if (!step.end)
            continue;
        if (pick->number == UNKNOWN)
            pick->number = sieve->processes.items[i].forgotten + index;
        pick->longest = MAX(pick->longest, step.end - step.start);
        pick->hull =
            (struct clip_window){MIN(pick->hull.start, step.start), MAX(pick->hull.end, step.end)};
    }
    return true;
}

static bool pick_has(const struct pick *pick, size_t i, struct step step)
{
    return i < pick->count && step.end && pick->steps[i].start == step.start;
}

static bool is_kept_as_slow(const struct step_sieve *sieve, size_t i, struct step step)
{
    VECTOR_EACH (pick, &sieve->slow)
        if (pick_has(pick, i, step))
            return true;
    return false;
}

static bool is_number_taken(const struct step_sieve *sieve, int64_t number)
{
    VECTOR_EACH (pick, &sieve->slow)
        if (pick->number == number)
            return true;
    return sieve->normal.steps && sieve->normal.number == number;
}

/** Gives the pick the matched steps that no other has, and has their events kept. */
static bool claim_matches(struct step_sieve *sieve, struct pick *pick, const char *kept_as)
{
    pick->steps = calloc(sieve->processes.count, sizeof(*pick->steps));
    if (!pick->steps || !rolling_want(sieve->rolling, pick->hull)) {
        free(TAKE(pick->steps));
        sieve->failed = true;
        return false;
    }
    pick->count = sieve->processes.count;
    while (is_number_taken(sieve, pick->number))
        pick->number++;
    EACH_INDEX (i, sieve) {
        struct step step = sieve->processes.items[i].match;
        if (!step.end || is_kept_as_slow(sieve, i, step) || pick_has(&sieve->normal, i, step))
            continue;
        sieve->processes.items[i].cursor.next_number = pick->number;
        pick->steps[i] =
            steps_event(recording_at(sieve, i), &sieve->processes.items[i].cursor, &step, kept_as);
    }
    return true;
}

static void write_pick(const struct step_sieve *sieve, const struct pick *pick)
{
    for (size_t i = 0; i < pick->count; i++)
        if (pick->steps[i].symbol)
            feed_event(recording_at(sieve, i)->feed, &pick->steps[i]);
}

static void keep_slow(struct step_sieve *sieve, struct pick pick)
{
    sieve->failed |= !vector_reserve(&sieve->slow, sieve->slow.count + 1);
    if (sieve->failed || !claim_matches(sieve, &pick, KEPT_AS_SLOW))
        return;
    sieve->slow.items[sieve->slow.count++] = pick;
    sieve->incomplete += rolling_discarded_until(sieve->rolling) > pick.hull.start;
    write_pick(sieve, &pick);
}

/** The first choice is made early, and gives way a few times to one much nearer the median. */
static bool is_better_normal(const struct step_sieve *sieve, int64_t duration)
{
    if (!sieve->normal.steps)
        return true;
    if (sieve->normal_choices >= MOST_NORMAL_CHOICES)
        return false;
    int64_t median = median_duration(sieve), off = llabs(sieve->normal.longest - median);
    return off > NEAR_MEDIAN * median && llabs(duration - median) < off / 2;
}

static void keep_normal(struct step_sieve *sieve, struct pick pick)
{
    EACH_INDEX (i, sieve)
        if (is_kept_as_slow(sieve, i, sieve->processes.items[i].match) ||
            pick_has(&sieve->normal, i, sieve->processes.items[i].match) ||
            (!sieve->processes.items[i].match.end && is_training_rank(recording_at(sieve, i)) &&
             recording_live(recording_at(sieve, i))))
            return;
    if (pick.longest > sieve->threshold || !is_better_normal(sieve, pick.longest) ||
        rolling_discarded_until(sieve->rolling) > pick.hull.start ||
        !claim_matches(sieve, &pick, KEPT_AS_NORMAL))
        return;
    free(sieve->normal.steps);
    sieve->normal = pick;
    sieve->normal_choices++;
}

/** False if it is too early to. */
static bool judge(struct step_sieve *sieve, size_t i, struct step step)
{
    int64_t duration = step.end - step.start;
    bool is_slow = duration > sieve->threshold;
    if (is_slow ? sieve->slow.count < sieve->most_slow && !is_kept_as_slow(sieve, i, step)
                : is_better_normal(sieve, duration)) {
        struct pick pick;
        if (!match_next_step(sieve, i, &pick))
            return false;
        (is_slow ? keep_slow : keep_normal)(sieve, pick);
    }
    sieve->processes.items[i].seen++;
    sieve->durations[(size_t)(log2(MAX(duration, 1)) * BUCKETS_PER_OCTAVE)]++;
    sieve->duration_count++;
    sieve->slowest = MAX(sieve->slowest, duration);
    return true;
}

static void sift(struct step_sieve *sieve, size_t i)
{
    const struct recording *recording = recording_at(sieve, i);
    const struct step_log *log = recording_steps(recording);
    struct sifted *process = &sieve->processes.items[i];
    if (process->is_training != step_log_is_training(log))
        process->next = 0; // it has a different list of steps from now on
    process->is_training = step_log_is_training(log);
    int64_t since = recording_since(recording), now = sieve->is_over ? INT64_MAX : clock_now();
    for (; since && process->next < step_log_count(log); process->next++) {
        struct step step = step_log_get(log, process->next);
        int64_t delay = step_log_awaits_loss(log, &step) ? LOSS_PATIENCE : REPORT_DELAY;
        if (now < step.end + delay || (step.start >= since && !judge(sieve, i, step)))
            break;
        // Another rank may yet turn out to have been slow in this iteration.
        process->horizon = step.start;
        process->last_end = step.end;
    }
    if (process->next > 2 * REMEMBERED_STEPS) {
        size_t count = process->next - REMEMBERED_STEPS;
        step_log_forget(pool_steps(recording->pool), count);
        process->next -= count;
        process->forgotten += count;
    }
}

static struct sifted *find_sifted(const struct step_sieve *sieve, uint32_t process)
{
    VECTOR_EACH (sifted, &sieve->processes)
        if (sifted->process == process)
            return sifted;
    return NULL;
}

/** Recordings move as processes come and go, but one that has stepped stays in the list. */
static void find_recordings(struct step_sieve *sieve)
{
    VECTOR_EACH (recording, sieve->recordings) {
        struct sifted *sifted = find_sifted(sieve, recording->process);
        if (sifted)
            sifted->recording = recording;
        else if (step_log_is_active(recording_steps(recording)))
            sieve->failed |=
                !vector_push(&sieve->processes, (struct sifted){.process = recording->process,
                                                                .recording = recording});
    }
}

void step_sieve_advance(struct step_sieve *sieve)
{
    find_recordings(sieve);
    // Calls on several threads overlap, so one that is still running may have begun long ago.
    int64_t overlap =
        MAX(MAX(sieve->slowest, LEAST_OVERLAP), 4 * MIN(sieve->threshold, INT64_MAX / 8));
    int64_t horizon = INT64_MAX;
    EACH_INDEX (i, sieve) {
        sift(sieve, i);
        const struct recording *recording = recording_at(sieve, i);
        const struct step_log *log = recording_steps(recording);
        if (step_log_is_active(log) &&
            (recording_live(recording) || sieve->processes.items[i].next < step_log_count(log)))
            horizon = MIN(horizon, sieve->processes.items[i].horizon -
                                       (step_log_is_training(log) ? 0 : overlap));
    }
    if (horizon < INT64_MAX)
        rolling_release(sieve->rolling, horizon);
}

struct step_tally step_sieve_tally(const struct step_sieve *sieve)
{
    struct step_tally tally = {
        .slow = sieve->slow.count,
        .incomplete = sieve->incomplete,
        .median = median_duration(sieve),
        .slowest = sieve->slowest,
        .slowest_number = UNKNOWN,
        .normal_number = sieve->normal.steps ? sieve->normal.number : UNKNOWN,
        .is_full = sieve->failed || rolling_passed_on(sieve->rolling) > MOST_KEPT_EVENTS,
    };
    EACH_INDEX (i, sieve) {
        tally.seen = MAX(tally.seen, sieve->processes.items[i].seen);
        tally.last_end = MAX(tally.last_end, sieve->processes.items[i].last_end);
    }
    int64_t longest = 0;
    VECTOR_EACH (pick, &sieve->slow) {
        tally.slowest_number = pick->longest > longest ? pick->number : tally.slowest_number;
        longest = MAX(longest, pick->longest);
    }
    return tally;
}

/** `sifted` is NULL for a process that made no step. */
static bool add_window(const struct step_sieve *sieve, struct clip_plan *plan,
                       const struct pick *pick, const struct sifted *sifted)
{
    size_t i = sifted ? (size_t)(sifted - sieve->processes.items) : SIZE_MAX;
    if (i >= pick->count || !pick->steps[i].symbol)
        return vector_push(&plan->windows, pick->hull);
    const struct event *step = &pick->steps[i];
    return vector_push(&plan->windows,
                       (struct clip_window){step->start, step->start + step->duration});
}

static void write_kept_spans(const struct step_sieve *sieve, uint32_t process,
                             const struct clip_plan *plan)
{
    struct trace_track track = {process, TRACK_PROCESS, 0, UNKNOWN, KEPT};
    struct event span = {
        .kind = EVENT_OBSERVED,
        .track = trace_writer_track(sieve->writer, &track),
        .symbol = trace_writer_symbol(sieve->writer, &(struct symbol){.name = KEPT}),
    };
    VECTOR_EACH (window, &plan->windows) {
        span.start = window->start;
        span.duration = window->end - window->start;
        trace_writer_event(sieve->writer, &span);
    }
}

struct error *step_sieve_finish(struct step_sieve *sieve, clip_plans *plans)
{
    sieve->is_over = true;
    step_sieve_advance(sieve);
    rolling_release(sieve->rolling, INT64_MAX);
    if (sieve->normal.steps)
        write_pick(sieve, &sieve->normal);
    if (!clip_plans_fill(plans, trace_writer_process_count(sieve->writer)))
        return error_no_memory();
    VECTOR_EACH (plan, plans) {
        const struct sifted *sifted = find_sifted(sieve, plan - plans->items);
        VECTOR_EACH (pick, &sieve->slow)
            sieve->failed |= !add_window(sieve, plan, pick, sifted);
        sieve->failed |= sieve->normal.steps && !add_window(sieve, plan, &sieve->normal, sifted);
        plan->windows.count = clip_windows_join(plan->windows.items, plan->windows.count);
    }
    VECTOR_EACH (recording, sieve->recordings)
        if (plans->items[recording->process].windows.count && recording->feed)
            write_kept_spans(sieve, recording->process, &plans->items[recording->process]);
    return sieve->failed ? error_no_memory() : NULL;
}
