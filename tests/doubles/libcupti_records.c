#include "libcupti_records.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#define KEYS_OF_CUPTI 16

static void *real_library;

/** Each libc numbers its keys from 0, but a thread has one set of values for both. */
static void keep_keys_apart(void *other_libc)
{
    __typeof__(pthread_key_create) *create_other = dlsym(other_libc, "pthread_key_create");
    pthread_key_t first, key;
    pthread_key_create(&first, NULL);
    for (int spare = 1; spare < KEYS_OF_CUPTI; spare++)
        pthread_key_create(&key, NULL);
    for (pthread_key_t taken = 0; taken < first; taken++)
        create_other(&key, NULL);
}

__attribute__((constructor)) static void open_real_library(void)
{
    // In a namespace of its own, where the probe cannot take it for the job's.
    void *other_libc = dlmopen(LM_ID_NEWLM, "libpthread.so.0", RTLD_LAZY);
    Lmid_t space = LM_ID_NEWLM;
    fake_gpu_require(other_libc && dlinfo(other_libc, RTLD_DI_LMID, &space) == 0,
                     "no namespace is left");
    keep_keys_apart(other_libc);
    real_library = dlmopen(space, REAL_CUPTI, RTLD_LAZY);
    fake_gpu_require(real_library, "scripts/setup installs the real CUPTI");
}

void *real_function(const char *name)
{
    return dlsym(real_library, name);
}

CUpti_CallbackId find_call(const char *wanted, bool runtime)
{
    static struct known {
        const char *name;
        CUpti_CallbackId id;
    } cache[256];
    struct known *known = &cache[(uintptr_t)wanted / 8 % 256];
    if (known->name == wanted)
        return known->id;
    *known = (struct known){wanted, 0};
    __auto_type name_of = REAL(cuptiGetCallbackName);
    CUpti_CallbackDomain domain =
        runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
    uint32_t count =
        runtime ? (uint32_t)CUPTI_RUNTIME_TRACE_CBID_SIZE : CUPTI_DRIVER_TRACE_CBID_SIZE;
    for (CUpti_CallbackId id = 1; id < count && !known->id; id++) {
        const char *name;
        if (name_of(domain, id, &name) != CUPTI_SUCCESS)
            continue;
        size_t length =
            runtime && strrchr(name, '_') ? (size_t)(strrchr(name, '_') - name) : strlen(name);
        if (length == strlen(wanted) && strncmp(name, wanted, length) == 0)
            known->id = id;
    }
    return known->id;
}

#define SHAPE(member)                                                                              \
    (struct record_shape)                                                                          \
    {                                                                                              \
        sizeof(((union record *)0)->member), offsetof(union record, member.start)                  \
    }

struct record_shape record_shape(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return SHAPE(kernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return SHAPE(copy);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return SHAPE(peer_copy);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return SHAPE(set);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return SHAPE(sync);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return (struct record_shape){sizeof(NEWEST_Memory), offsetof(NEWEST_Memory, timestamp)};
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
        return (struct record_shape){sizeof(NEWEST_MemoryPool),
                                     offsetof(NEWEST_MemoryPool, timestamp)};
    default:
        return SHAPE(call);
    }
}

#define WORK                                                                                       \
    .deviceId = activity->device, .contextId = activity->device + 1, .streamId = activity->stream, \
    .correlationId = activity->correlation, .graphId = activity->graph,                            \
    .graphNodeId = activity->graph_node

#define COPY                                                                                       \
    WORK, .bytes = activity->bytes, .copyKind = activity->type, .srcKind = activity->source_kind,  \
          .dstKind = activity->target_kind

void record_fill(union record *record, const struct fake_activity *activity, uint32_t thread)
{
    switch (activity->kind) {
    case FAKE_KERNEL:
        record->kernel = (NEWEST_Kernel){
            .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
            WORK,
            .name = activity->name,
            .gridX = activity->grid[0],
            .gridY = activity->grid[1],
            .gridZ = activity->grid[2],
            .blockX = activity->block[0],
            .blockY = activity->block[1],
            .blockZ = activity->block[2],
            .registersPerThread = activity->registers,
            .staticSharedMemory = activity->shared_memory / 4,
            .dynamicSharedMemory = activity->shared_memory - activity->shared_memory / 4,
        };
        return;
    case FAKE_COPY:
        if (activity->type != CUPTI_ACTIVITY_MEMCPY_KIND_PTOP) {
            record->copy = (NEWEST_Memcpy){.kind = CUPTI_ACTIVITY_KIND_MEMCPY, COPY};
            return;
        }
        record->peer_copy = (NEWEST_MemcpyPtoP){
            .kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
            COPY,
            .srcDeviceId = activity->device,
            .dstDeviceId = activity->target_device,
        };
        return;
    case FAKE_SET:
        record->set = (NEWEST_Memset){
            .kind = CUPTI_ACTIVITY_KIND_MEMSET,
            WORK,
            .value = 0x01010101,
            .bytes = activity->bytes,
            .memoryKind = activity->target_kind,
        };
        return;
    case FAKE_SYNC:
        record->sync = (NEWEST_Synchronization){
            .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
            .type = activity->type,
            .correlationId = activity->correlation,
            .contextId = activity->device + 1,
            .streamId = activity->stream,
        };
        return;
    case FAKE_MEMORY:
        record->memory = (NEWEST_Memory){
            .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
            .memoryOperationType = activity->type,
            .memoryKind = activity->target_kind,
            .correlationId = activity->correlation,
            .address = activity->address,
            .bytes = activity->bytes,
            .deviceId = activity->device,
            .memoryPoolConfig =
                {
                    .memoryPoolType = activity->pool ? CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL
                                                     : CUPTI_ACTIVITY_MEMORY_POOL_TYPE_INVALID,
                    .address = activity->pool,
                    .pool.size = activity->pool_size,
                    .utilizedSize = activity->pool_used,
                },
        };
        return;
    case FAKE_POOL:
        record->pool = (NEWEST_MemoryPool){
            .kind = CUPTI_ACTIVITY_KIND_MEMORY_POOL,
            .memoryPoolOperationType = activity->type,
            .memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL,
            .deviceId = activity->device,
            .address = activity->pool,
            .size = activity->pool_size,
            .utilizedSize = activity->pool_used,
        };
        return;
    default: {
        bool runtime = strncmp(activity->name, "cuda", 4) == 0;
        record->call = (CUpti_ActivityAPI){
            .kind = runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER,
            .cbid = find_call(activity->name, runtime),
            .processId = getpid(),
            .threadId = thread,
            .correlationId = activity->correlation,
        };
    }
    }
}
