// Which of each process's steps belong in the trace, and writing them there.
#pragma once

#include "record/recording.h"

/** Writes the steps from the cursor up to `end`, leaving out any that were not wholly recorded. */
void steps_write(const struct recording *recording, struct step_cursor *cursor, size_t end);

/** The event for a step, with the cursor's next number. `kept_as` is as in kept.h, or NULL. */
struct event steps_event(const struct recording *recording, struct step_cursor *cursor,
                         const struct step *step, const char *kept_as);

bool is_training_rank(const struct recording *recording);

/** The index of the first step, from `first` on, that may yet change. */
size_t steps_settled(const struct recording *recording, size_t first);

/** Writes the steps that can no longer change, and forgets old ones. */
void steps_write_settled(const struct recording *recording, struct step_cursor *cursor);

/** `--steps count --skip skip`, counted from `origin`. */
struct step_request {
    int64_t origin;
    size_t count, skip;
};

/** Whether the first wanted step of this process is near enough to start recording. */
bool steps_due(const struct recording *recording, const struct step_request *request);

/** Wanted steps that a process has made. */
struct step_range {
    size_t first, count;
    size_t skipped; // so far
};

/** Ranks of one job get the same iterations. */
struct step_range steps_choose(const recording_list *all, const struct recording *recording,
                               const struct step_request *request);

/** Writes those of `range` that are not written yet. From then on, its first is the one chosen. */
void steps_write_chosen(struct recording *recording, struct step_cursor *cursor,
                        struct step_range range, const struct step_request *request);
