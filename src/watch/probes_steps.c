#include "watch/probes_steps.h"

#include "base/clock.h"

// A first half that has waited this long has no second.
#define HALF_PATIENCE (5 * SECOND)
// After a gap, silence says nothing until it has outlasted this and a few steps.
#define GAP_PATIENCE (10 * SECOND)

static void forget_open_step(struct step_reader *reader)
{
    reader->last_end = reader->first_half.end = 0;
    reader->other_count = 0;
    reader->has_gap = reader->watched->totals.steps;
}

void step_reader_restart(struct step_reader *reader, const struct wire_light *light)
{
    reader->next_mark = light->count;
    reader->on_since = 0;
    reader->began = reader->observed_until = clock_now();
    forget_open_step(reader);
}

/** The job wrote the time, so it is kept between 0 and now. */
static int64_t our_time(const struct step_reader *reader, int64_t time)
{
    int64_t ours = (uint64_t)time + reader->clock_offset;
    return time ? MAX(0, MIN(ours, clock_now())) : 0;
}

static void note(struct step_reader *reader, struct watched_step step)
{
    if (step.start < reader->began || step.end < step.start)
        return;
    // The probe tells of every capture, also of those that only ask whether there is a GPU.
    step.is_disturbed = (step.is_disturbed && step.start < reader->alone_since) ||
                        bursts_overlap(reader->bursts, step.start, step.end);
    watched_note_step(reader->watched, step);
    reader->has_gap = false;
}

static bool has_updated(const struct step_reader *reader, uint32_t optimizer)
{
    for (size_t i = 0; i < reader->other_count; i++)
        if (reader->others[i] == optimizer)
            return true;
    return false;
}

// An optimizer that updates twice while the leader does not takes the lead. So the most frequent
// one ends the steps, and the others' updates fall inside them.
static void add_update(struct step_reader *reader, const struct wire_light_mark *mark)
{
    if (reader->last_end && mark->optimizer != reader->leader) {
        if (!has_updated(reader, mark->optimizer)) {
            if (reader->other_count < MAX_OTHER_OPTIMIZERS)
                reader->others[reader->other_count++] = mark->optimizer;
            return;
        }
        reader->last_end = 0;
    }
    note(reader, (struct watched_step){reader->last_end, mark->end,
                                       mark->recorded_until > reader->last_end});
    reader->leader = mark->optimizer;
    reader->last_end = mark->end;
    reader->other_count = 0;
}

static void end_first_half(struct step_reader *reader)
{
    if (reader->first_half.end)
        note(reader, reader->first_half);
    reader->first_half.end = 0;
}

static void add_entry(struct step_reader *reader, const struct wire_light_mark *mark)
{
    struct watched_step *half = &reader->first_half;
    if (mark->kind == WIRE_LIGHT_ENTRY_SECOND && half->end)
        *half = (struct watched_step){half->start, mark->end, mark->recorded_until > half->start};
    end_first_half(reader);
    struct watched_step step = {mark->start, mark->end, mark->recorded_until > mark->start};
    if (mark->kind == WIRE_LIGHT_ENTRY_SECOND)
        reader->has_halves = true;
    else if (mark->kind == WIRE_LIGHT_ENTRY_FIRST && reader->has_halves)
        *half = step;
    else
        note(reader, step);
}

static void add_mark(struct step_reader *reader, struct wire_light_mark mark)
{
    mark.start = our_time(reader, mark.start);
    mark.end = our_time(reader, mark.end);
    mark.recorded_until = our_time(reader, mark.recorded_until);
    if (reader->last_end && reader->last_end < reader->on_since && mark.end >= reader->on_since)
        forget_open_step(reader);
    if (!reader->observed_until)
        reader->observed_until = mark.end;
    // As in a capture, a job that trains has no other steps, unless the user named them.
    bool is_update = mark.kind == WIRE_LIGHT_UPDATE;
    reader->trains |= is_update && !reader->only_entries;
    if (is_update && reader->trains)
        add_update(reader, &mark);
    else if (!is_update && !reader->trains)
        add_entry(reader, &mark);
}

static void note_observed(struct step_reader *reader, int64_t until, bool is_on)
{
    struct watched *watched = reader->watched;
    int64_t from = MAX(reader->on_since, reader->observed_until ?: until);
    if (from < until && (!reader->is_blind || watched->totals.steps))
        store_observed(reader->store, watched->handle, STORE_STEPS, from, until);
    reader->observed_until = MAX(from, until);
    if (!is_on)
        reader->has_gap = watched->totals.steps;
    else if (until - reader->on_since > GAP_PATIENCE + 3 * watched->totals.last_step)
        reader->has_gap = false;
    watched->steps_known_until = is_on && !reader->has_gap ? until : 0;
}

size_t step_reader_drain(struct step_reader *reader, const struct wire_light *light)
{
    int64_t now = clock_now(), off_since = light->off_since, on_since = light->on_since;
    if (!on_since)
        return 0;
    reader->clock_offset = channel_clock_offset(light->time, light->wall_time);
    reader->on_since = our_time(reader, on_since);

    uint64_t count = light->count, first = reader->next_mark;
    if (count - first > WIRE_LIGHT_MARKS) {
        reader->next_mark = count - WIRE_LIGHT_MARKS / 2;
        store_dropped(reader->store, reader->watched->handle, STORE_STEPS,
                      MIN(reader->next_mark - first, UINT32_MAX));
        forget_open_step(reader);
        reader->observed_until = 0;
    }
    for (struct wire_light_mark mark;
         reader->next_mark != count && wire_light_read(light, reader->next_mark, &mark);
         reader->next_mark++)
        add_mark(reader, mark);
    if (now - reader->first_half.end > HALF_PATIENCE)
        end_first_half(reader);
    note_observed(reader, off_since ? our_time(reader, off_since) : now, !off_since);
    return MIN(count - first, WIRE_LIGHT_MARKS);
}
