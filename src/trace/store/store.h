// Writes the history of `watch`: a folder of .tap segments, laid out in docs/reference/history.md.
// Any thread may call these functions. Texts are copied, times are clock_now()'s, and what cannot
// be stored is counted as lost.
#pragma once

#include "base/error.h"
#include "trace/model.h"

struct store;

struct store_limits {
    uint64_t bytes;
    int64_t age;
};

/** Makes the folder if need be. A store has one writer at a time. */
struct error *store_open(const char *folder, struct store_limits limits, struct store **out);

/** The clocks of a made-up history, which their owner moves between calls. */
struct store_clock {
    int64_t now, wall;
};

/** For tests and benchmarks. store_tend then waits until all that it sets off is done. */
struct error *store_open_made_up(const char *folder, struct store_limits limits,
                                 const struct store_clock *clock, struct store **out);

/** To be called about once a second. It never waits for the disk. */
void store_tend(struct store *store);

/** Writes out what waits. False if readers cannot see all of it by `deadline`. */
bool store_sync(struct store *store, int64_t deadline);

struct store_health {
    uint64_t bytes, lost_events;
    char failure[256]; // why nothing can be written just now; else empty
};

struct store_health store_health(struct store *store);

/** Finishes the newest segment and frees the store. */
struct error *store_close(struct store *store);

struct store_process {
    int32_t pid, container_pid, rank;
    int64_t began; // its start in nanoseconds since 1970, which tells it from others with its PID
    const char *command, *role, *job, *pod; // the last two may be NULL
};

/** Returns the handle that the functions below take. After the process's end they ignore it. */
uint32_t store_begin_process(struct store *store, const struct store_process *process);
void store_update_process(struct store *store, uint32_t handle,
                          const struct store_process *process);
void store_end_process(struct store *store, uint32_t handle);

enum store_source {
    STORE_CPU,
    STORE_GPU,
    STORE_STEPS,
    STORE_METRICS,
    STORE_SOURCE_COUNT,
};

/** Holds until the next call. `reason` is as in trace_source, and may be NULL. */
void store_status(struct store *store, uint32_t handle, enum store_source source,
                  enum source_status status, const char *reason);
void store_dropped(struct store *store, uint32_t handle, enum store_source source, uint64_t count);
void store_device(struct store *store, uint32_t handle, int32_t device, const char *name);

/** That source missed nothing between the two times. Spans that touch are joined. */
void store_observed(struct store *store, uint32_t handle, enum store_source source, int64_t from,
                    int64_t to);

struct store_sample {
    enum store_source source; // STORE_CPU or STORE_GPU
    int64_t time;
    int64_t weight;              // the time that it stands for, not scaled to unobserved time
    int32_t place;               // the thread or the device
    const char *place_name;      // of a thread
    const struct symbol *frames; // innermost first
    size_t frame_count;
};

void store_sample(struct store *store, uint32_t handle, const struct store_sample *sample);

void store_step(struct store *store, uint32_t handle, int64_t start, int64_t end);

/** A level of one of the process's devices, which holds until the next; NAN is unknown. */
void store_level(struct store *store, uint32_t handle, int32_t device, const char *name,
                 const char *unit, int64_t time, double value);
