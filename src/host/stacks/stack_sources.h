// Stack samples as sources of a capture.
#pragma once

#include "host/sampler.h"

/** Running threads: by eBPF, or else by perf events, or else by polling. */
extern const struct sampler_type cpu_stack_sampler;

/** Every Python thread, running or not. */
extern const struct sampler_type python_stack_sampler;
