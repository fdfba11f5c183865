// Samples the running threads of chosen processes from a timer interrupt, and never
// stops one. A sampler belongs to one thread.
#pragma once

#include "host/stacks/stack_sample.h"
#include "host/stacks/timers.h"

struct stack_sampler;

/** The error says why those timers cannot be used here, and what would allow it. */
struct error *stack_sampler_open(const struct timers_type *type, int hertz,
                                 const struct stack_listener *listener, struct stack_sampler **out);

/** Accepts NULL. */
void stack_sampler_close(struct stack_sampler *sampler);

/** Follows the process through dlopen and exec, but not into its children. */
struct error *stack_sampler_add(struct stack_sampler *sampler, pid_t pid, void *context);

/** Hands over its last samples, and frees all that only it needed. */
void stack_sampler_remove(struct stack_sampler *sampler, pid_t pid);

/**
 * Waits up to `patience`, less if the buffer fills, and hands over the samples so far. Returns the
 * time up to which none is still to come.
 */
int64_t stack_sampler_poll(struct stack_sampler *sampler, int64_t patience);
