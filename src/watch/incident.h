// The slow work that a trigger sets off: captures and diagnoses, and the incidents made of them.
#pragma once

#include "watch/baseline.h"
#include "watch/options.h"
#include "watch/watched.h"

struct party {
    struct watched *watched; // held
    uint64_t steps;          // when the task was made
    bool is_silent;
};

/** A capture of a job while all was well. */
struct normal_capture {
    int fd; // -1 if there is none
    int64_t end, level;
};

/** It belongs to the thread that does it, but for `is_cancelled`. */
struct task {
    const struct watch_options *options;
    char *job;
    VECTOR(struct party) workers; // the first is where the trouble showed
    int64_t since;                // when that began
    int64_t usual_step, slow_step;
    bool trains;
    struct normal_capture normal;
    _Atomic bool is_cancelled;
    bool has_result;  // a normal capture, or an incident
    bool is_doubtful; // the diagnosis could not tell whether the silence is a hang
};

/** Accepts NULL. */
void task_free(struct task *task);
DEFINE_SCOPED(task, task_free)

// Each takes a task.
void task_capture_normal(void *context);
void task_capture_slowdown(void *context);
void task_diagnose_silence(void *context);
