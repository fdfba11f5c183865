// What every way of sampling stacks gives.
#pragma once

#include "process/stacks/merge.h"

enum sample_clock {
    SAMPLE_OF_CPU_TIME,
    SAMPLE_OF_WALL_TIME,
    SAMPLE_OF_IDLE_TIME, // wall time of a helper thread that has not run lately
};

struct stack_sample {
    pid_t tid; // in our PID namespace
    const char *thread_name;
    int64_t time, weight;        // by clock_now(); the time that it stands for
    const thread_frames *frames; // kernel, native and Python in true order, innermost first
    bool is_complete;            // they reach the thread's first frame
    enum sample_clock clock;
};

/** `context` is the process's. What these are given lasts for the call. */
struct stack_listener {
    void (*sample)(void *context, const struct stack_sample *sample);
    void (*dropped)(void *context, uint64_t count);
    void (*limitation)(void *context, const char *text); // what its samples lack, with the remedy
};
