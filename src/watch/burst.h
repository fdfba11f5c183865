// What the probe wrote in one burst, and the stretch of it in which no kernel was missed.
//
// CUPTI sees a kernel only if it saw its launch. Work that was queued before the burst runs unseen
// for a while, and work that is launched near its end runs after it, so both ends are cut off.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "record/decode/feed.h"
#include "wire/gpu.h"

/** Of each kind of record; a burst should end before it has half as many. */
#define BURST_MAX_RECORDS 600000

struct burst_launch {
    int64_t start, end;
    uint32_t correlation, tid;
    uint32_t launcher;     // a wire_launcher, or 0
    uint32_t caller;       // the launcher that waits for this one in a backward pass, or 0
    uint32_t kernel_count; // more than one for a graph
};

struct burst_kernel {
    int64_t start, end; // 0 if it had yet to end
    uint32_t name, correlation, device, stream;
};

/** Zeroed, with `feed` set, it is empty. */
struct burst {
    struct feed *feed;
    int64_t on, off, first_launch; // 0 until known
    int64_t switching_cost;
    uint64_t dropped;
    uint32_t device_names[WIRE_GPU_MAX_DEVICES];
    VECTOR(struct burst_launch) launches; // in order of time, after burst_measure
    VECTOR(struct burst_kernel) kernels;
    struct map launch_indexes; // by correlation
};

/** A pool_visitor. */
void burst_take(void *burst, const struct wire_record *record);

struct burst_measures {
    int64_t cost;        // to the job, at most
    int64_t latency;     // the longest time from a launch to the end of its kernel, at least
    int64_t known_until; // every kernel that began before then has its record
    bool is_settled;     // it lasted long enough to show the latency
};

/** Once the burst is over, and has both `on` and `off`. */
struct burst_measures burst_measure(struct burst *burst);

/** NULL if it is not known. */
struct burst_launch *burst_launch_of(const struct burst *burst, uint32_t correlation);

/** Leaves it zeroed. The feed is the caller's. */
void burst_free(struct burst *burst);
