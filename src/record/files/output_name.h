// The names of trace files, from the patterns that -o takes.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct output_facts {
    pid_t pid;                // of the job
    char *const *environment; // for %q; NULL for our own
    size_t number;            // for %i, if it is not 0
};

/** Whether the pattern is well formed, and the variables that it names are set. */
struct error *output_pattern_check(const char *pattern, char *const *environment);

/** Whether each use of it gives a name that no file has yet. */
bool output_pattern_counts(const char *pattern);

/**
 * Expands %h (host), %p (PID), %t (date and time), %i or %n (the lowest number from 1 that names no
 * file), %q{VAR} and %%. The caller frees *out.
 */
struct error *output_name(const char *pattern, const struct output_facts *facts, char **out);
