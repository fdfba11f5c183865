// The options of a recording verb as they were typed, before they are read and weighed together.
#pragma once

#include "cli/capture_flags.h"

enum flag {
    FLAG_TRACE,
    FLAG_ENGINE,
    FLAG_DURATION,
    FLAG_DELAY,
    FLAG_START_AT,
    FLAG_STEPS,
    FLAG_SKIP,
    FLAG_TIMEOUT,
    FLAG_SLOWER_THAN,
    FLAG_STEP_ENTRY,
    FLAG_DCGM_FIELDS,
    FLAG_ROTATION,
    FLAG_RANGE,
    FLAG_RANGE_NAME,
    FLAG_RANGE_END,
    FLAG_KILL,
    FLAG_OUTPUT,
    FLAG_FORCE,
    FLAG_STATS,
    FLAG_EXPORT,
    FLAG_OSRT_THRESHOLD,
    FLAG_OSRT_BACKTRACE,
    FLAG_SAMPLE,
    FLAG_SAMPLE_RATE,
    FLAG_PYTHON_SAMPLING,
    FLAG_PYTHON_RATE,
    FLAG_HEAP,
    FLAG_HOST_MEMORY,
    FLAG_GPU_MEMORY,
    FLAG_GRAPHS,
    FLAG_PYTORCH,
    FLAG_FORKS,
    FLAG_FLUSH,
    FLAG_RANKS,
    FLAG_GPUS,
    FLAG_VARIABLE,
    FLAG_SHOW_OUTPUT,
    FLAG_STOP_ON_EXIT,
    FLAG_WAIT,
    FLAG_SESSION,
    FLAG_NODES,
    FLAG_SSH,
    FLAG_HELP,
    FLAG_COUNT,
};

struct given_flags {
    enum flag_verb verb;
    const char *values[FLAG_COUNT]; // the last of each; NULL if it was not given
    char names[FLAG_COUNT][40];     // as they were typed: -d or --duration
};

static inline bool flag_is_true(const struct given_flags *given, enum flag flag)
{
    return given->values[flag] && strcasecmp(given->values[flag], "true") == 0;
}

/** Reads the value that the flag has just been given. */
struct error *flag_read(const struct given_flags *given, enum flag flag,
                        struct capture_request *request);

struct error *flag_add_variables(const char *name, const char *text,
                                 struct capture_request *request);

/** Refuses contradictions, and fills in the defaults. */
struct error *flags_settle(const struct given_flags *given, struct capture_request *request);
