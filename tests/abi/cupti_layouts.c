// Compiles only if src/abi/cupti.h and cuda.h agree with one CUDA release's own headers.
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>

#include "abi/cuda.h"
#include "abi/cupti.h"
#include "same.h"

#define TIMES(ours, Theirs)                                                                        \
    FIELD(ours, kind, Theirs, kind);                                                               \
    FIELD(ours, start, Theirs, start);                                                             \
    FIELD(ours, end, Theirs, end)

#define WORK(first, rest, Theirs)                                                                  \
    TIMES(first, Theirs);                                                                          \
    FIELD(first, device, Theirs, deviceId);                                                        \
    FIELD(first, context, Theirs, contextId);                                                      \
    FIELD(first, stream, Theirs, streamId);                                                        \
    FIELD(rest, correlation, Theirs, correlationId);                                               \
    FIELD(rest, graph, Theirs, graphId);                                                           \
    FIELD(rest, graph_node, Theirs, graphNodeId)

#define COPY(rest, Theirs)                                                                         \
    WORK(cupti_transfer, rest, Theirs);                                                            \
    FIELD(cupti_transfer, bytes, Theirs, bytes);                                                   \
    FIELD(cupti_transfer, direction, Theirs, copyKind);                                            \
    FIELD(cupti_transfer, source_kind, Theirs, srcKind);                                           \
    FIELD(cupti_transfer, target_kind, Theirs, dstKind)

WORK(cupti_kernel, cupti_kernel, NEWEST_Kernel);
FIELD(cupti_kernel, registers, NEWEST_Kernel, registersPerThread);
FIELD(cupti_kernel, grid[0], NEWEST_Kernel, gridX);
FIELD(cupti_kernel, grid[1], NEWEST_Kernel, gridY);
FIELD(cupti_kernel, grid[2], NEWEST_Kernel, gridZ);
FIELD(cupti_kernel, block[0], NEWEST_Kernel, blockX);
FIELD(cupti_kernel, block[1], NEWEST_Kernel, blockY);
FIELD(cupti_kernel, block[2], NEWEST_Kernel, blockZ);
FIELD(cupti_kernel, static_shared_memory, NEWEST_Kernel, staticSharedMemory);
FIELD(cupti_kernel, dynamic_shared_memory, NEWEST_Kernel, dynamicSharedMemory);
FIELD(cupti_kernel, name, NEWEST_Kernel, name);

COPY(cupti_copy, NEWEST_Memcpy);
COPY(cupti_peer_copy, NEWEST_MemcpyPtoP);
FIELD(cupti_peer_copy, source_device, NEWEST_MemcpyPtoP, srcDeviceId);
FIELD(cupti_peer_copy, target_device, NEWEST_MemcpyPtoP, dstDeviceId);

WORK(cupti_transfer, cupti_set, NEWEST_Memset);
FIELD(cupti_transfer, bytes, NEWEST_Memset, bytes);
FIELD(cupti_set, memory_kind, NEWEST_Memset, memoryKind);

TIMES(cupti_call, CUpti_ActivityAPI);
FIELD(cupti_call, id, CUpti_ActivityAPI, cbid);
FIELD(cupti_call, tid, CUpti_ActivityAPI, threadId);
FIELD(cupti_call, correlation, CUpti_ActivityAPI, correlationId);
FIELD(cupti_call, result, CUpti_ActivityAPI, returnValue);

TIMES(cupti_sync, NEWEST_Synchronization);
FIELD(cupti_sync, type, NEWEST_Synchronization, type);
FIELD(cupti_sync, correlation, NEWEST_Synchronization, correlationId);
FIELD(cupti_sync, context, NEWEST_Synchronization, contextId);
FIELD(cupti_sync, stream, NEWEST_Synchronization, streamId);

FIELD(cupti_callback_data, site, CUpti_CallbackData, callbackSite);
FIELD(cupti_callback_data, kept, CUpti_CallbackData, correlationData);
FIELD(cupti_callback_data, correlation, CUpti_CallbackData, correlationId);
FIELD(cupti_callback_data, function, CUpti_CallbackData, functionName);
FIELD(cupti_callback_data, result, CUpti_CallbackData, functionReturnValue);
FIELD(cupti_resource, descriptor, CUpti_ResourceData, resourceDescriptor);
FIELD(cupti_graph, node, CUpti_GraphData, node);
FIELD(cupti_graph, original_node, CUpti_GraphData, originalNode);
SAME(CUPTI_DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_RESOURCE);
SAME(CUPTI_NODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
SAME(CUPTI_NODE_CLONED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
SAME(CUPTI_CALL_ENTER, CUPTI_API_ENTER);

SAME(CUPTI_API_VERSION >= CUPTI_VERSION_12_2, CUDA_VERSION >= 12020);
#if CUPTI_API_VERSION >= CUPTI_VERSION_12_2
SAME(CUPTI_DOMAIN_STATE, CUPTI_CB_DOMAIN_STATE);
SAME(CUPTI_STATE_FATAL, CUPTI_CBID_STATE_FATAL_ERROR);
FIELD(cupti_notice, result, CUpti_StateData, notification.result);
FIELD(cupti_notice, message, CUpti_StateData, notification.message);
#endif
#if CUPTI_API_VERSION >= CUPTI_VERSION_13_2
SAME(CUPTI_ATTRIBUTE_CUSTOM_RECORDS, CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS);
#endif

SAME(CUPTI_OK, CUPTI_SUCCESS);
SAME(CUPTI_NOT_INITIALIZED, CUPTI_ERROR_NOT_INITIALIZED);
SAME(CUPTI_INVALID_KIND, CUPTI_ERROR_INVALID_KIND);
SAME(CUPTI_INVALID_PARAMETER, CUPTI_ERROR_INVALID_PARAMETER);
SAME(CUPTI_SUBSCRIBER_TAKEN, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME(CUPTI_KIND_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(CUPTI_KIND_SET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(CUPTI_KIND_DRIVER, CUPTI_ACTIVITY_KIND_DRIVER);
SAME(CUPTI_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_RUNTIME);
SAME(CUPTI_KIND_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(CUPTI_KIND_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(CUPTI_KIND_SYNC, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
SAME(CUPTI_DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(CUPTI_DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME(CUPTI_RUNTIME_GET_LAST_ERROR, CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020);
SAME(CUPTI_RUNTIME_PEEK_AT_LAST_ERROR, CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020);
SAME(CUPTI_RUNTIME_SET_DEVICE, CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020);
SAME(CUPTI_RUNTIME_GET_DEVICE, CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020);
SAME(CUPTI_DRIVER_GET_CONTEXT, CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent);
SAME(CUPTI_DRIVER_GET_PRIMARY_STATE, CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState);
SAME(CUPTI_DRIVER_GET_KERNEL_ATTRIBUTE, CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute);
SAME(CUPTI_DRIVER_TRACE_CBID_SIZE <= CUPTI_CALL_ID_LIMIT, 1);
SAME(CUPTI_RUNTIME_TRACE_CBID_SIZE <= CUPTI_CALL_ID_LIMIT, 1);
SAME(CUPTI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(CUPTI_SYSTEM_THREAD_IDS, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
SAME(CUPTI_NO_STREAM, (uint32_t)CUPTI_SYNCHRONIZATION_INVALID_VALUE);
SAME(CUPTI_API_VERSION >= CUPTI_VERSION_12_0, 1);
SAME(CUPTI_API_VERSION >= CUPTI_VERSION_12_9, CUDA_VERSION >= 12090);
SAME(CUPTI_API_VERSION / 10000, CUDA_VERSION >= 13000 ? CUDA_VERSION / 1000 : 0);

FIELD(cupti_memory, kind, NEWEST_Memory, kind);
FIELD(cupti_memory, operation, NEWEST_Memory, memoryOperationType);
FIELD(cupti_memory, memory_kind, NEWEST_Memory, memoryKind);
FIELD(cupti_memory, correlation, NEWEST_Memory, correlationId);
FIELD(cupti_memory, address, NEWEST_Memory, address);
FIELD(cupti_memory, bytes, NEWEST_Memory, bytes);
FIELD(cupti_memory, time, NEWEST_Memory, timestamp);
FIELD(cupti_memory, device, NEWEST_Memory, deviceId);
FIELD(cupti_memory, pool_type, NEWEST_Memory, memoryPoolConfig.memoryPoolType);
FIELD(cupti_memory, pool_address, NEWEST_Memory, memoryPoolConfig.address);
FIELD(cupti_memory, pool_size, NEWEST_Memory, memoryPoolConfig.pool.size);
FIELD(cupti_memory, pool_used, NEWEST_Memory, memoryPoolConfig.utilizedSize);
FIELD(cupti_pool, kind, NEWEST_MemoryPool, kind);
FIELD(cupti_pool, operation, NEWEST_MemoryPool, memoryPoolOperationType);
FIELD(cupti_pool, type, NEWEST_MemoryPool, memoryPoolType);
FIELD(cupti_pool, device, NEWEST_MemoryPool, deviceId);
FIELD(cupti_pool, address, NEWEST_MemoryPool, address);
FIELD(cupti_pool, size, NEWEST_MemoryPool, size);
FIELD(cupti_pool, time, NEWEST_MemoryPool, timestamp);
FIELD(cupti_pool, used, NEWEST_MemoryPool, utilizedSize);
SAME(CUPTI_KIND_MEMORY, CUPTI_ACTIVITY_KIND_MEMORY2);
SAME(CUPTI_KIND_POOL, CUPTI_ACTIVITY_KIND_MEMORY_POOL);
SAME(CUPTI_MEMORY_ALLOCATED, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
SAME(CUPTI_MEMORY_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME(CUPTI_MEMORY_PINNED, CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
SAME(CUPTI_POOL_LOCAL, CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL);
SAME(CUPTI_POOL_DESTROYED, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED);

#define DIRECTION(value, suffix, name) SAME(value, CUPTI_ACTIVITY_MEMCPY_KIND_##suffix);
#define MEMORY(value, suffix, name) SAME(value, CUPTI_ACTIVITY_MEMORY_KIND_##suffix);
#define SYNC(value, suffix, name) SAME(value, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_##suffix);
CUPTI_COPY_DIRECTIONS(DIRECTION)
CUPTI_MEMORY_KINDS(MEMORY)
CUPTI_SYNC_TYPES(SYNC)

SAME(CUDA_OK, CUDA_SUCCESS);
SAME(CUDA_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(CUDA_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(CUDA_POINTER_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(CUDA_REGISTER_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE);
SAME(CUDA_REGISTER_DEVICE_MAP, CU_MEMHOSTREGISTER_DEVICEMAP);
#ifndef __clang__ // only GCC takes a pointer for a constant
SAME(CUDA_LAST_SPECIAL_STREAM, CU_STREAM_PER_THREAD);
#endif
SAME(CUDA_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(CUDA_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(CUDA_UUID_SIZE, sizeof(CUuuid));
