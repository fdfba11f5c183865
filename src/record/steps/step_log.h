// A process's whole steps, worked out from its marks. docs/reference/steps.md gives the rules.
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct backward_pass {
    int64_t time;
    uint32_t first_value, value_count;
    const char *reason; // why it has no loss
    bool saw_scaling;
};

struct update {
    int64_t time;
    uint64_t optimizer;
    bool looped, by_scaler, by_range;
};

/** What else is known of a step. */
struct step_facts {
    bool has_gradient_norm, has_tokens, has_requests;
    uint32_t gradient_norm; // the serial number of its value
    int32_t tokens, requests;
};

/** Consecutive backward passes and updates. */
struct stretch {
    size_t first_pass, pass_count;
    uint32_t update_count;
    uint32_t range_count; // of torch's ranges around updates
    struct step_facts facts;
    struct update last_update;
    bool by_scaler;
};

struct step {
    int64_t start, end;
    struct stretch work;
};

/** Zeroed, it is empty. Functions that return bool return false when out of memory. */
struct step_log {
    VECTOR(struct step) training, entries;
    const char *training_boundary, *entry_boundary;
    int64_t last_progress; // the end of the last update or entry
    int64_t origin;        // where the first step starts, if the job was seen from its start
    bool only_entries;     // the user named the step's function

    VECTOR(struct backward_pass) passes;
    struct map values; // the bits of a double, by serial number
    // A round is backward passes and then updates. A training step is one or more whole rounds.
    struct stretch round, open_step, previous_step;
    struct stretch pending; // the ranges and facts of the update or entry under way
    uint64_t round_number, open_step_first_round;
    struct map last_rounds;              // by optimizer, plus one
    size_t first_unclaimed_pass;         // by an entry
    bool has_halves, awaits_second_half; // entries, and the last one
};

bool step_log_add_backward(struct step_log *log, const struct backward_pass *pass);
bool step_log_add_value(struct step_log *log, uint32_t serial, double value);
bool step_log_add_update(struct step_log *log, const struct update *update, const char *name);
/** `flags`: enum wire_entry_flag */
bool step_log_add_entry(struct step_log *log, int64_t start, int64_t end, unsigned flags,
                        const char *name);

/** Marks were dropped: the step under way is not whole. */
void step_log_interrupt(struct step_log *log);

/** Whether the steps are training steps, rather than calls of an entry function. */
bool step_log_is_training(const struct step_log *log);

/** Whether it has been seen doing anything that leads to a step. */
bool step_log_is_active(const struct step_log *log);

/** The last of these may still grow, if the job does something that it has not done before. */
size_t step_log_count(const struct step_log *log);
struct step step_log_get(const struct step_log *log, size_t index);

/** The index of the first step that starts at `time` or later; the count if there is none. */
size_t step_log_first_from(const struct step_log *log, int64_t time);

/** What ends a step, or NULL if nothing has. */
const char *step_log_boundary(const struct step_log *log);

/** The sum over the step's backward passes. Returns NULL, or why it is unknown. */
const char *step_log_loss(const struct step_log *log, const struct step *step, double *loss);

bool step_log_gradient_norm(const struct step_log *log, const struct step *step, double *norm);

/** Whether its loss or gradient norm is still on its way from the GPU. */
bool step_log_awaits_loss(const struct step_log *log, const struct step *step);

/** Drops the first `count` steps, which are not all, and what only they need. The rest move up. */
void step_log_forget(struct step_log *log, size_t count);

void step_log_free(struct step_log *log);
