// What a test's job does on the GPU that the doubles of libcuda and libcupti stand for.
// tests/workloads/fake_gpu.py mirrors this file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum fake_kind {
    FAKE_CALL,
    FAKE_KERNEL,
    FAKE_COPY,
    FAKE_SET,
    FAKE_SYNC,
    FAKE_MEMORY,
    FAKE_POOL,
};

struct fake_activity {
    const char *name;    // of a call or kernel; must last as long as the process
    uint64_t start, end; // wall time; the GPU has finished work once `end` has passed
    uint64_t bytes, graph_node;
    uint32_t kind; // enum fake_kind
    uint32_t correlation, device, stream, graph;
    uint32_t type; // of a copy or a synchronisation, in CUPTI's numbers like the two below
    uint32_t source_kind, target_kind;
    uint32_t target_device;
    int32_t grid[3], block[3], registers, shared_memory;
    uint64_t address, pool, pool_size, pool_used; // of memory, whose `type` is the operation
};

/** Does it, on this thread, in sight of CUPTI. */
void fake_gpu_do(const struct fake_activity *activity);

uint64_t fake_gpu_now(void);
uint32_t fake_gpu_next_correlation(void);

/** A launch call and its kernel, which starts at once or becomes a node of the graph being
 * captured. */
void fake_gpu_launch(const char *kernel, uint64_t duration);
extern void *fake_gpu_stream; // on which it launches

/** A launch whose kernel waits its turn on the stream. Several kernels make it a graph's. */
void fake_gpu_enqueue(const char *kernel, uint64_t duration, uint32_t count);

/** The same, from a new thread of that name, which Python does not know. */
void fake_gpu_enqueue_from(const char *thread, const char *kernel, uint64_t duration);

/** When the stream will have run all that is queued. */
uint64_t fake_gpu_busy_until(void);

/** Eight bytes of a device's memory. */
uint64_t fake_gpu_allocate(int device, uint64_t contents);

/** While the GPU is held, copies from it are queued but do not land. */
void fake_gpu_hold(bool held);

/** How many times cuInit was called, and contexts were retained or pushed and not let go. */
int fake_gpu_initializations(void);
int fake_gpu_contexts_held(void);

// For the double of libcupti.
struct CUgraphNode_st {
    uint64_t id, duration;
    const char *kernel;
};

/** `original` is NULL unless the node is being called a clone. */
extern void (*_Atomic fake_gpu_node_observer)(struct CUgraphNode_st *node,
                                              struct CUgraphNode_st *original);
extern void (*_Atomic fake_gpu_call_observer)(const struct fake_activity *call, bool has_ended);
extern void (*_Atomic fake_gpu_observer)(const struct fake_activity *);
extern void (*_Atomic fake_gpu_launch_observer)(const struct fake_activity *call, bool has_ended);
void fake_gpu_check_unsafe_call(void);

/** A breach of the vendor's contract kills the job. */
void fake_gpu_require(bool kept, const char *rule);
