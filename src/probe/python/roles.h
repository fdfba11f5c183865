// The Python functions that mean something: steps, updates, backward passes and module calls.
// Everything here needs the GIL.
#pragma once

#include "probe/python/frames.h"

enum role_kind {
    ROLE_MODULE_CALL,
    ROLE_ENTRY,
    ROLE_UPDATE,
    ROLE_RANGE_END,
    ROLE_BACKWARD,
    ROLE_SCALE,
    ROLE_GRADIENT_NORM, // its result
    ROLE_BATCH,
    ROLE_NVTX, // its flags are an enum watched_call
};

struct role {
    const char *file; // the end of its path
    const char *function;
    const char *label;
    enum role_kind kind;
    int argument; // the module, optimizer or loss; ROLE_FIRST_OF_ARGS for the first of *args
    int flags;    // of its mark
    void (*read_batch)(py_object *argument); // may be NULL
};

#define ROLE_FIRST_OF_ARGS (-1)
#define ROLE_NO_ARGUMENT (-2)

/** The function that the user named as the step; it replaces the built-in boundaries. */
struct step_entry {
    char label[256], file[1024], function[256];
    int first_line;
};

/** Starts a capture. `entry` is NULL unless the user named one, found or not. */
void roles_reset(const struct step_entry *entry);

/** The job has yet to take a step: its first starts with a forward or backward pass. */
void roles_await_origin(void);

/** Names the entry while calls are under way. */
void roles_set_entry(const struct step_entry *entry);

/** NULL for most code. */
const struct role *roles_of(py_object *code);

/** The built-in ROLE_ENTRY after `role`, or the first for NULL. Needs no GIL. */
const struct role *roles_next_entry(const struct role *role);

/** Whether roles_enter and roles_leave have any further use for its calls. Accepts NULL. */
bool roles_matter(const struct role *role);

/** Borrowed; may be NULL. */
py_object *roles_argument(const struct role *role, py_frame *frame);

/** `seen_start` is false for a frame that was running before the hooks were in. */
void roles_enter(const struct role *role, py_thread *thread, py_frame *frame, bool seen_start);

/** How many calls roles_leave is waiting for. */
extern unsigned roles_open_count;

/** The frame returned `result`, or raised if that is NULL. */
void roles_leave(py_frame *frame, py_object *result);

/** The hooks missed some of this thread's returns. */
void roles_forget_thread(py_thread *thread);

/** Whether an optimizer's update is under way. Needs no GIL. */
bool roles_in_update(void);
