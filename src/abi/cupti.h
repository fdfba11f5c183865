// The part of CUPTI 12.0 to 13.x that we use. Its records grow only at the tail, so each structure
// here is the head of all its versions. tests/abi checks this file against NVIDIA's headers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// What cuptiGetVersion gives. From 13.0 on it is 10000 * major + 100 * minor + patch.
#define CUPTI_VERSION_12_0 18
#define CUPTI_VERSION_12_2 20
#define CUPTI_VERSION_12_9 27
#define CUPTI_VERSION_13_0 130000
#define CUPTI_VERSION_13_2 130200

enum cupti_result {
    CUPTI_OK = 0,
    CUPTI_INVALID_PARAMETER = 1,
    CUPTI_NOT_INITIALIZED = 15,
    CUPTI_INVALID_KIND = 21,
    CUPTI_SUBSCRIBER_TAKEN = 39,
};

enum cupti_kind {
    CUPTI_KIND_COPY = 1,
    CUPTI_KIND_SET = 2,
    CUPTI_KIND_DRIVER = 4,
    CUPTI_KIND_RUNTIME = 5,
    CUPTI_KIND_KERNEL = 10, // CONCURRENT_KERNEL; kind 3 would make kernels run one at a time
    CUPTI_KIND_PEER_COPY = 22,
    CUPTI_KIND_SYNC = 38,
    CUPTI_KIND_MEMORY = 49,
    CUPTI_KIND_POOL = 50,
};

enum cupti_domain {
    CUPTI_DOMAIN_DRIVER = 1,
    CUPTI_DOMAIN_RUNTIME = 2,
    CUPTI_DOMAIN_RESOURCE = 3,
    CUPTI_DOMAIN_STATE = 6, // from 12.2
};

#define CUPTI_NODE_CREATED 13
#define CUPTI_NODE_CLONED 20
#define CUPTI_STATE_FATAL 1
#define CUPTI_ATTRIBUTE_CUSTOM_RECORDS 11 // from 13.2; a uint8_t

// Calls that libraries make around every launch, and that say nothing.
enum cupti_call_id {
    CUPTI_RUNTIME_GET_LAST_ERROR = 10,
    CUPTI_RUNTIME_PEEK_AT_LAST_ERROR = 11,
    CUPTI_RUNTIME_SET_DEVICE = 16,
    CUPTI_RUNTIME_GET_DEVICE = 17,
    CUPTI_DRIVER_GET_CONTEXT = 304,
    CUPTI_DRIVER_GET_PRIMARY_STATE = 392,
    CUPTI_DRIVER_GET_KERNEL_ATTRIBUTE = 686,
};

#define CUPTI_CALL_ID_LIMIT 2048
#define CUPTI_FLUSH_FORCED 1
#define CUPTI_SYSTEM_THREAD_IDS 1
#define CUPTI_NO_STREAM UINT32_MAX

// X(value, NVIDIA's suffix, the name in Kineto's traces)
#define CUPTI_COPY_DIRECTIONS(X)                                                                   \
    X(1, HTOD, "HtoD")                                                                             \
    X(2, DTOH, "DtoH")                                                                             \
    X(3, HTOA, "HtoA")                                                                             \
    X(4, ATOH, "AtoH")                                                                             \
    X(5, ATOA, "AtoA")                                                                             \
    X(6, ATOD, "AtoD")                                                                             \
    X(7, DTOA, "DtoA")                                                                             \
    X(8, DTOD, "DtoD")                                                                             \
    X(9, HTOH, "HtoH")                                                                             \
    X(10, PTOP, "PtoP")

#define CUPTI_MEMORY_KINDS(X)                                                                      \
    X(1, PAGEABLE, "Pageable")                                                                     \
    X(2, PINNED, "Pinned")                                                                         \
    X(3, DEVICE, "Device")                                                                         \
    X(4, ARRAY, "Array")                                                                           \
    X(5, MANAGED, "Managed")                                                                       \
    X(6, DEVICE_STATIC, "Device Static")                                                           \
    X(7, MANAGED_STATIC, "Managed Static")

#define CUPTI_SYNC_TYPES(X)                                                                        \
    X(1, EVENT_SYNCHRONIZE, "Event Sync")                                                          \
    X(2, STREAM_WAIT_EVENT, "Stream Wait Event")                                                   \
    X(3, STREAM_SYNCHRONIZE, "Stream Sync")                                                        \
    X(4, CONTEXT_SYNCHRONIZE, "Context Sync")

struct cupti_kernel {
    uint32_t kind;
    uint8_t unused_4[2];
    uint16_t registers;
    uint8_t unused_8[8];
    uint64_t start, end;
    uint8_t unused_32[8];
    uint32_t device, context, stream;
    int32_t grid[3], block[3];
    int32_t static_shared_memory, dynamic_shared_memory;
    uint8_t unused_84[8];
    uint32_t correlation;
    uint8_t unused_96[8];
    const char *name;
    uint8_t unused_112[32];
    uint64_t graph_node;
    uint8_t unused_152[4];
    uint32_t graph;
};

/** How copies, peer copies and sets begin. A set has its value in place of the three kinds. */
struct cupti_transfer {
    uint32_t kind;
    uint8_t direction, source_kind, target_kind;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
};

/** A struct cupti_transfer without the padding at its end. */
#define CUPTI_TRANSFER_HEAD uint8_t head[offsetof(struct cupti_transfer, stream) + 4]

struct cupti_copy {
    CUPTI_TRANSFER_HEAD;
    uint32_t correlation;
    uint8_t unused_48[16];
    uint64_t graph_node;
    uint32_t graph;
};

struct cupti_peer_copy {
    CUPTI_TRANSFER_HEAD;
    uint32_t source_device, source_context, target_device, target_context;
    uint32_t correlation;
    uint8_t unused_64[8];
    uint64_t graph_node;
    uint32_t graph;
};

struct cupti_set {
    CUPTI_TRANSFER_HEAD;
    uint32_t correlation;
    uint16_t flags, memory_kind;
    uint8_t unused_52[12];
    uint64_t graph_node;
    uint32_t graph;
};

struct cupti_call {
    uint32_t kind, id;
    uint64_t start, end;
    uint32_t pid, tid, correlation, result;
};

struct cupti_sync {
    uint32_t kind, type;
    uint64_t start, end;
    uint32_t correlation, context, stream;
};

#define CUPTI_MEMORY_ALLOCATED 1
#define CUPTI_MEMORY_PAGEABLE 1
#define CUPTI_MEMORY_PINNED 2
#define CUPTI_POOL_LOCAL 1 // as opposed to another process's
#define CUPTI_POOL_DESTROYED 2

struct cupti_memory {
    uint32_t kind, operation, memory_kind, correlation;
    uint64_t address, bytes, time;
    uint8_t unused_40[12];
    uint32_t device;
    uint8_t unused_56[24];
    uint32_t pool_type;
    uint64_t pool_address;
    uint8_t unused_96[8];
    uint64_t pool_size, pool_used;
};

struct cupti_pool {
    uint32_t kind, operation, type;
    uint8_t unused_12[8];
    uint32_t device;
    uint8_t unused_24[8];
    uint64_t address, size;
    uint8_t unused_48[8];
    uint64_t time, used;
};

union cupti_record {
    uint32_t kind;
    struct cupti_kernel kernel;
    struct cupti_transfer transfer;
    struct cupti_copy copy;
    struct cupti_peer_copy peer_copy;
    struct cupti_set set;
    struct cupti_call call;
    struct cupti_sync sync;
    struct cupti_memory memory;
    struct cupti_pool pool;
};

#define CUPTI_CALL_ENTER 0

/** What a callback gets, as a runtime or driver function begins and ends. */
struct cupti_callback_data {
    uint32_t site;
    const char *function;
    uint8_t unused_16[8];
    const int *result; // at its end
    uint8_t unused_32[24];
    uint64_t *kept; // from the one callback to the other
    uint32_t correlation;
};

struct cupti_graph {
    uint8_t unused_0[16];
    void *node, *original_node;
};

/** What a callback gets when a graph's node is made. */
struct cupti_resource {
    uint8_t unused_0[16];
    const struct cupti_graph *descriptor;
};

/** What a callback gets when CUPTI's state changes. */
struct cupti_notice {
    uint32_t result;
    const char *message; // or NULL
};

/** By a function's name, as cuptiGetCallbackName spells it. */
static inline bool cupti_launches_kernels(const char *function)
{
    return strstr(function, "Launch") && !strstr(function, "HostFunc");
}

typedef void cupti_buffer_request(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void cupti_buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used);
typedef void cupti_callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef uint64_t cupti_clock(void);

// X(name, parameters); each returns an enum cupti_result.
#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiGetVersion, (uint32_t *))                                                               \
    X(cuptiGetResultString, (int, const char **))                                                  \
    X(cuptiGetCallbackName, (uint32_t, uint32_t, const char **))                                   \
    X(cuptiGetGraphNodeId, (void *, uint64_t *))                                                   \
    X(cuptiGetTimestamp, (uint64_t *))                                                             \
    X(cuptiGetThreadIdType, (uint32_t *))                                                          \
    X(cuptiSetThreadIdType, (uint32_t))                                                            \
    X(cuptiSubscribe, (void **, cupti_callback *, void *))                                         \
    X(cuptiUnsubscribe, (void *))                                                                  \
    X(cuptiEnableCallback, (uint32_t, void *, uint32_t, uint32_t))                                 \
    X(cuptiFinalize, (void))                                                                       \
    X(cuptiActivityRegisterCallbacks, (cupti_buffer_request *, cupti_buffer_return *))             \
    X(cuptiActivityRegisterTimestampCallback, (cupti_clock *))                                     \
    X(cuptiActivityGetAttribute, (uint32_t, size_t *, void *))                                     \
    X(cuptiActivitySetAttribute, (uint32_t, size_t *, void *))                                     \
    X(cuptiActivityEnable, (uint32_t))                                                             \
    X(cuptiActivityDisable, (uint32_t))                                                            \
    X(cuptiActivityFlushAll, (uint32_t))                                                           \
    X(cuptiActivityGetNextRecord, (uint8_t *, size_t, union cupti_record **))                      \
    X(cuptiActivityGetNumDroppedRecords, (void *, uint32_t, size_t *))

// From 12.5, 12.5 and 13.2.
#define CUPTI_NEWER_FUNCTIONS(X)                                                                   \
    X(cuptiActivityEnableRuntimeApi, (uint32_t, uint8_t))                                          \
    X(cuptiActivityEnableDriverApi, (uint32_t, uint8_t))                                           \
    X(cuptiActivityGetEnabledKinds, (void *, uint32_t *, uint32_t *, uint32_t *))
