// The stack samples that a capture was asked for, as opposed to a store's and a diagnosis's.
#pragma once

#include "analysis/samples/sums.h"

enum captured_samples {
    CAPTURED_NONE,
    CAPTURED_CPU,
    CAPTURED_PYTHON,
};

/** Which the process has; `preferred` if it has both. */
enum captured_samples captured_samples_of(const struct trace *trace, uint32_t process,
                                          enum captured_samples preferred);

/** Adds one process's, without those of idle threads. `steps` is the time that counts, or NULL. */
struct error *captured_sums_add(const struct trace *trace, uint32_t process,
                                enum captured_samples which, const struct lane *steps,
                                struct sample_sums *sums);
