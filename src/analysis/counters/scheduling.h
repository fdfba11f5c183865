// What the source `cpu` recorded, added up.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

/** Of a process or a thread. */
struct schedule {
    uint32_t process;
    int64_t observed, running, runnable;
    int64_t voluntary, involuntary;
};

struct thread_schedule {
    struct schedule totals;
    int64_t id;
    const char *subject;
    int64_t core; // the last
};

struct process_schedule {
    struct schedule totals; // `observed` is 0 if the process was not sampled
    size_t threads;
    double allowed, quota; // in cores; 0 if unknown or none
    int64_t periods, throttled_periods, throttled;
    int64_t resident, most_resident;
};

struct scheduling {
    struct process_schedule *processes; // by process
    VECTOR(struct thread_schedule) threads;
};

/** Fills a zeroed `scheduling`. */
struct error *scheduling_read(const struct trace *trace, struct scheduling *scheduling);
void scoped_scheduling(struct scheduling *scheduling);

struct error *threads_table(const struct trace *trace, struct table **out);
struct error *scheduling_table(const struct trace *trace, struct table **out);
