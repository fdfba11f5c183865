#include "record/pace.h"

#include "analysis/median.h"
#include "base/clock.h"

#define ENOUGH_STEPS 7
#define ENOUGH_TIME (200 * MILLISECOND) // of short steps, whose times vary more

/** What a process's steps look like to the probe's lightest hook. */
struct rhythm {
    int64_t duration;
    size_t ranges; // per step; 0 if its steps cannot be timed
};

static struct rhythm rhythm_of(const struct recording *recording, int64_t patience)
{
    const struct step_log *log = recording_steps(recording);
    struct rhythm rhythm = {0};
    if (!step_log_is_training(log) || recording_early_end(recording))
        return rhythm;
    // The most of a few, since GradScaler may have skipped some; the shortest, since some are slow.
    size_t count = step_log_count(log);
    for (size_t i = count - MIN(count, ENOUGH_STEPS); i < count; i++) {
        struct step step = step_log_get(log, i);
        rhythm.ranges = MAX(rhythm.ranges, step.work.range_count);
        rhythm.duration = MIN(rhythm.duration ?: INT64_MAX, step.end - step.start);
    }
    // One step passes before the first can be timed.
    return rhythm.duration <= patience / 2 ? rhythm : (struct rhythm){0};
}

static size_t ranges_seen(const struct recording *recording)
{
    uint32_t count = recording->channel->shared->reply.pace_count;
    return MIN(count, WIRE_PACE_SIZE);
}

static bool has_enough(const struct recording *recording, struct rhythm rhythm, int64_t elapsed)
{
    size_t seen = ranges_seen(recording);
    return seen == WIRE_PACE_SIZE || (seen > ENOUGH_STEPS * rhythm.ranges && elapsed > ENOUGH_TIME);
}

static void take_median(struct recording *recording, struct rhythm rhythm)
{
    const _Atomic int64_t *ends = recording->channel->shared->reply.pace;
    int64_t durations[WIRE_PACE_SIZE];
    size_t count = 0, seen = ranges_seen(recording);
    for (size_t i = rhythm.ranges; i < seen; i += rhythm.ranges) {
        int64_t start = feed_time(recording->feed, ends[i - rhythm.ranges]);
        durations[count] = feed_time(recording->feed, ends[i]) - start;
        count += ends[i - rhythm.ranges] && durations[count] > 0;
    }
    recording->unrecorded_steps = count;
    recording->unrecorded_step = count ? median_of(durations, count) : 0;
}

static void time_until(struct recording *recording, int64_t time)
{
    channel_time_updates(recording->channel, time ? time - recording->clock_offset : 0);
}

void pace_measure(recording_list *recordings, int64_t patience)
{
    int64_t start = clock_now();
    VECTOR_EACH (recording, recordings)
        if (rhythm_of(recording, patience).ranges)
            time_until(recording, start + patience);
    VECTOR_EACH (recording, recordings) {
        struct rhythm rhythm = rhythm_of(recording, patience);
        if (!rhythm.ranges)
            continue;
        // A job that has stopped stepping is not waited for.
        int64_t longest = ENOUGH_TIME + 2 * (ENOUGH_STEPS + 1) * rhythm.duration;
        while (clock_now() < start + MIN(patience, longest) &&
               !has_enough(recording, rhythm, clock_now() - start))
            clock_sleep(10 * MILLISECOND);
        time_until(recording, 0);
        take_median(recording, rhythm);
    }
}
