#pragma once

#include <stddef.h>

struct sampling_options {
    size_t cpu_rate;    // of running threads' stacks, in Hz; 0 for none
    size_t python_rate; // of every thread's Python stack, likewise
};
