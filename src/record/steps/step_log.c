#include "record/steps/step_log.h"

#include <string.h>

#include "wire/steps.h"

// Hours of the fastest real job, and a bound on what a job writing nonsense can cost.
#define MAX_MARKS 10000000

static const char value_missing[] = "the GPU had not computed it when the capture ended";

static struct stretch joined(struct stretch first, struct stretch second)
{
    if (!first.pass_count)
        first.first_pass = second.first_pass;
    first.pass_count += second.pass_count;
    first.update_count += second.update_count;
    first.range_count += second.range_count;
    if (second.facts.has_gradient_norm)
        first.facts = second.facts;
    first.by_scaler |= second.by_scaler;
    if (second.update_count)
        first.last_update = second.last_update;
    return first;
}

static void close_round(struct step_log *log)
{
    log->open_step = joined(log->open_step, log->round);
    log->round = (struct stretch){0};
    log->round_number++;
}

static struct step step_after_previous(const struct step_log *log, struct stretch work)
{
    int64_t start =
        log->previous_step.update_count ? log->previous_step.last_update.time : log->origin;
    return (struct step){start, MAX(start, work.last_update.time), work};
}

// With no origin, the first step began before we looked; it only tells where the next one starts.
static bool close_step(struct step_log *log)
{
    if ((log->previous_step.update_count || log->origin) &&
        (log->training.count >= MAX_MARKS ||
         !vector_push(&log->training, step_after_previous(log, log->open_step))))
        return false;
    log->previous_step = log->open_step;
    log->open_step = (struct stretch){0};
    log->open_step_first_round = log->round_number;
    return true;
}

bool step_log_add_backward(struct step_log *log, const struct backward_pass *pass)
{
    if (log->passes.count >= MAX_MARKS || !vector_push(&log->passes, *pass))
        return false;
    if (log->round.update_count)
        close_round(log);
    log->round = joined(log->round, (struct stretch){log->passes.count - 1, .pass_count = 1});
    return true;
}

bool step_log_add_value(struct step_log *log, uint32_t serial, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return log->values.count < MAX_MARKS && map_put(&log->values, serial, bits);
}

// A log that has been active stays so: the sieve holds on to its recording.
static void note_progress(struct step_log *log, int64_t time)
{
    log->last_progress = MAX(time, 1);
}

bool step_log_add_update(struct step_log *log, const struct update *update, const char *name)
{
    if (log->only_entries)
        return true;
    uint64_t *last_round =
        log->last_rounds.count < MAX_MARKS ? map_slot(&log->last_rounds, update->optimizer) : NULL;
    if (!last_round)
        return false;
    if (*last_round == log->round_number + 1)
        close_round(log);
    bool repeated = *last_round > log->open_step_first_round;
    bool looped = update->looped && !log->round.update_count;
    if (log->open_step.update_count && (repeated || looped) && !close_step(log))
        return false;

    *last_round = log->round_number + 1;
    log->round = joined(log->round, (struct stretch){.update_count = 1,
                                                     .last_update = *update,
                                                     .by_scaler = update->by_scaler});
    log->round = joined(log->round, log->pending);
    log->pending = (struct stretch){0};
    log->training_boundary = name;
    note_progress(log, update->time);
    return true;
}

bool step_log_add_entry(struct step_log *log, int64_t start, int64_t end, unsigned flags,
                        const char *name)
{
    note_progress(log, end);
    // Older engines have no second half, which shows after their first step.
    log->has_halves |= flags == WIRE_ENTRY_CONTINUES;
    log->awaits_second_half =
        flags == WIRE_ENTRY_MAY_CONTINUE && (log->has_halves || !log->entries.count);
    if (flags == WIRE_ENTRY_CONTINUES) {
        if (log->entries.count)
            vector_last(&log->entries)->end = MAX(end, vector_last(&log->entries)->end);
        return true;
    }
    struct step step = {.start = start, .end = MAX(start, end)};
    // Marks come in order, and a pass is marked at its start, so these include the entry's own.
    size_t first = log->first_unclaimed_pass;
    while (first < log->passes.count && log->passes.items[first].time < start)
        first++;
    step.work = (struct stretch){first, .pass_count = log->passes.count - first};
    step.work.facts = log->pending.facts;
    log->pending.facts = (struct step_facts){0};
    log->first_unclaimed_pass = log->passes.count;
    log->entry_boundary = name;
    return log->entries.count < MAX_MARKS && vector_push(&log->entries, step);
}

bool step_log_is_training(const struct step_log *log)
{
    return log->training_boundary;
}

bool step_log_is_active(const struct step_log *log)
{
    return log->last_progress || (log->passes.count && !log->only_entries);
}

/** The step under way counts as whole once it has ended the way that the last one did. */
static bool find_finished_step(const struct step_log *log, struct step *step)
{
    struct stretch work =
        log->round.update_count ? joined(log->open_step, log->round) : log->open_step;
    const struct stretch *previous = &log->previous_step;
    *step = step_after_previous(log, work);
    return previous->update_count && work.update_count >= previous->update_count &&
           work.last_update.optimizer == previous->last_update.optimizer;
}

void step_log_interrupt(struct step_log *log)
{
    struct step step;
    if (find_finished_step(log, &step) && log->training.count < MAX_MARKS)
        (void)vector_push(&log->training, step);
    close_round(log);
    log->open_step = log->previous_step = log->pending = (struct stretch){0};
    log->origin = 0;
    log->open_step_first_round = log->round_number;
}

size_t step_log_count(const struct step_log *log)
{
    struct step step;
    if (!step_log_is_training(log))
        return log->entries.count - (log->entries.count && log->awaits_second_half);
    return log->training.count + find_finished_step(log, &step);
}

struct step step_log_get(const struct step_log *log, size_t index)
{
    if (!step_log_is_training(log))
        return log->entries.items[index];
    if (index < log->training.count)
        return log->training.items[index];
    struct step step;
    find_finished_step(log, &step);
    return step;
}

const char *step_log_boundary(const struct step_log *log)
{
    return log->training_boundary ?: log->entry_boundary;
}

static bool find_value(const struct step_log *log, uint32_t serial, double *value)
{
    const uint64_t *bits = map_find(&log->values, serial);
    if (bits)
        memcpy(value, bits, sizeof(*value));
    return bits;
}

bool step_log_gradient_norm(const struct step_log *log, const struct step *step, double *norm)
{
    return step->work.facts.has_gradient_norm &&
           find_value(log, step->work.facts.gradient_norm, norm);
}

static const char *add_pass(const struct step_log *log, const struct backward_pass *pass,
                            double *loss)
{
    for (uint32_t i = 0; i < pass->value_count; i++) {
        double value;
        if (!find_value(log, pass->first_value + i, &value))
            return value_missing;
        *loss += value;
    }
    return pass->reason;
}

const char *step_log_loss(const struct step_log *log, const struct step *step, double *loss)
{
    if (!step->work.pass_count)
        return step->work.last_update.by_range ? "gputap could not follow this job's Python calls"
                                               : "no call of backward() was seen in this step";
    *loss = 0;
    for (size_t i = 0; i < step->work.pass_count; i++) {
        const struct backward_pass *pass = &log->passes.items[step->work.first_pass + i];
        const char *reason = add_pass(log, pass, loss);
        if (reason)
            return reason;
        if (step->work.by_scaler && !pass->saw_scaling)
            return "the job uses a GradScaler, and its call of scale() was not seen";
    }
    return NULL;
}

bool step_log_awaits_loss(const struct step_log *log, const struct step *step)
{
    double value;
    return step_log_loss(log, step, &value) == value_missing ||
           (step->work.facts.has_gradient_norm && !step_log_gradient_norm(log, step, &value));
}

static void shift_passes(struct stretch *work, size_t count)
{
    if (work->first_pass < count)
        work->pass_count -= MIN(work->pass_count, count - work->first_pass);
    work->first_pass -= MIN(work->first_pass, count);
}

static void forget_passes(struct step_log *log, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (uint32_t term = 0; term < log->passes.items[i].value_count; term++)
            map_remove(&log->values, (uint32_t)(log->passes.items[i].first_value + term));
    vector_drop_first(&log->passes, count);
    VECTOR_EACH (step, &log->training)
        shift_passes(&step->work, count);
    VECTOR_EACH (step, &log->entries)
        shift_passes(&step->work, count);
    shift_passes(&log->round, count);
    shift_passes(&log->open_step, count);
    shift_passes(&log->previous_step, count);
    log->first_unclaimed_pass -= MIN(log->first_unclaimed_pass, count);
}

void step_log_forget(struct step_log *log, size_t count)
{
    size_t passes = 0;
    for (size_t i = 0; i < count; i++) {
        struct stretch work = step_log_get(log, i).work;
        if (work.pass_count)
            passes = work.first_pass + work.pass_count;
        if (work.facts.has_gradient_norm)
            map_remove(&log->values, work.facts.gradient_norm);
    }
    if (step_log_is_training(log)) {
        vector_drop_first(&log->training, count);
        log->entries.count = 0;
    } else {
        vector_drop_first(&log->entries, count);
    }
    if (passes)
        forget_passes(log, passes);
}

void step_log_free(struct step_log *log)
{
    vector_free(&log->training);
    vector_free(&log->entries);
    vector_free(&log->passes);
    map_free(&log->values);
    map_free(&log->last_rounds);
}

size_t step_log_first_from(const struct step_log *log, int64_t time)
{
    size_t low = 0, high = step_log_count(log);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (step_log_get(log, middle).start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
