// The parameters of a profile or a diagnosis. The server reads a user's with this, and an agent
// reads the server's with it again.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

#define SPEC_MOST_PLACES 4096 // nodes, pods or namespaces
#define SPEC_MOST_PROCESSES 256
#define SPEC_MOST_STEPS 1000
#define SPEC_STEP_PATIENCE_S 60 // a capture by steps gives up after this long without one

/** All points into `json`. */
struct task_spec {
    json_t *json; // the parameters with their defaults, which read again as themselves
    bool is_diagnosis;
    // Of "target": arrays without repeats, or NULL where it has none. A process must meet them all,
    // but for pids and names, of which it must meet either.
    const json_t *nodes, *pods, *namespaces, *pids, *names;
    const char *job; // a prefix, or NULL

    const json_t *sources;                     // NULL for a diagnosis
    int64_t duration;                          // 0 with steps
    int steps, skip;                           // 0 with a duration
    const char *entry_module, *entry_function; // both or neither
};

/** Unknown members are refused; null, "" and [] count as absent. Errors are ERROR_USAGE. */
struct error *task_spec_read(const json_t *parameters, struct task_spec *out);

static inline void scoped_task_spec(struct task_spec *spec)
{
    json_decref(spec->json);
}

// The checks of single values, for other messages that have them. `field` is for the error.

/** Letters, digits, dots, dashes and underscores, not starting with the last three; up to 253. */
struct error *spec_check_name(const char *field, const char *text);

/** Up to 253 printable bytes. */
struct error *spec_check_job(const char *field, const char *text);

/** Python's dotted names, short enough for --step-entry. Both may be NULL. */
struct error *spec_check_entry(const char *module, const char *function);
