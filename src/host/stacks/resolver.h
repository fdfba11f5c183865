// Makes one process's raw samples into stacks of native and Python frames. It keeps the process's
// files open and its names at hand, so it works on when the process has ended.
#pragma once

#include "host/stacks/sampled_python.h"
#include "host/stacks/timers.h"
#include "process/stacks/unwind.h"

typedef VECTOR(struct raw_sample) raw_samples;

struct resolved_stack {
    size_t first, count; // in the resolver's frames
    bool is_complete;
};

struct resolver {
    raw_samples batch; // all of one program

    // The results, which last until the next run:
    VECTOR(struct resolved_stack) stacks; // for each of the batch, unless memory ran out
    thread_frames frames;
    struct sampled_python python;
    struct error *python_failure; // once it is certain

    int folder; // in /proc, which no later process with its pid has
    struct address_space space;
    struct code_map code;
    const struct mapping *interpreter;
    uint64_t program, code_pages; // as the samples gave them
    int64_t maps_read_at, maps_lifetime, python_failed_at;
    bool can_unwind;
};

/** Does not wait for the process's memory map. */
struct error *resolver_open(pid_t pid, struct binaries *binaries, struct resolver **out);

/** Accepts NULL. */
void resolver_close(struct resolver *resolver);
DEFINE_SCOPED(resolver, resolver_close)

/** Can wait for as long as the memory map is locked. Without a batch, it only reads that. */
void resolver_run(struct resolver *resolver);
