// What Kineto, the library behind torch.profiler, is doing with CUPTI. Looking changes nothing.
#pragma once

#include <stdbool.h>

struct kineto_state {
    bool running;          // from the start of its warm-up; also true if that cannot be told
    bool keeps_subscriber; // it has run, and is of an age that never unsubscribes
    bool counts_cycles;    // whenever it starts, it sets CUPTI's clock to the processor's counter
};

/** All false in a job without torch. */
struct kineto_state kineto_state(void);
