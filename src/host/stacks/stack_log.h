// Carries stack samples from samplers' threads to a trace, where they also become spans of frames.
#pragma once

#include "host/stacks/stack_sample.h"
#include "trace/writer.h"

struct stack_log;

/** NULL when out of memory. */
struct stack_log *stack_log_new(void);

/** Accepts NULL. */
void stack_log_free(struct stack_log *log);

/** From any thread. `process` is the trace's. False if there is no room for it. */
bool stack_log_add(struct stack_log *log, uint32_t process, const struct stack_sample *sample);

// These two belong to one thread, and always get the same writer.

/** Returns how many samples it wrote. */
size_t stack_log_drain(struct stack_log *log, struct trace_writer *writer);

/** Ends each frame at its latest sample, as before a file is closed. Sampling may go on. */
void stack_log_end_frames(struct stack_log *log, struct trace_writer *writer);
