// The part of the CUDA driver's interface that we use. tests/abi checks it against NVIDIA's header.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CUDA_OK 0
#define CUDA_NOT_CAPTURING 0
#define CUDA_CAPTURE_RELAXED 2
#define CUDA_POINTER_DEVICE_ORDINAL 9
#define CUDA_REGISTER_PORTABLE 1
#define CUDA_REGISTER_DEVICE_MAP 2
#define CUDA_LAST_SPECIAL_STREAM 2 // 0 to 2 name default streams of the current context
#define CUDA_UUID_SIZE 16
#define CUDA_CAPABILITY_MAJOR 75
#define CUDA_CAPABILITY_MINOR 76

// X(name, parameters); each returns CUDA_OK or an error. Contexts and streams are void *.
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuDriverGetVersion, (int *))                                                                 \
    X(cuDeviceGetCount, (int *))                                                                   \
    X(cuDeviceGet, (int *, int))                                                                   \
    X(cuDeviceGetAttribute, (int *, uint32_t, int))                                                \
    X(cuDeviceGetName, (char *, int, int))                                                         \
    X(cuDeviceGetUuid_v2, (void *, int))                                                           \
    X(cuDeviceTotalMem_v2, (size_t *, int))                                                        \
    X(cuDevicePrimaryCtxGetState, (int, unsigned *, int *))                                        \
    X(cuDevicePrimaryCtxRetain, (void **, int))                                                    \
    X(cuDevicePrimaryCtxRelease_v2, (int))                                                         \
    X(cuCtxPushCurrent_v2, (void *))                                                               \
    X(cuCtxPopCurrent_v2, (void **))                                                               \
    X(cuStreamGetCtx, (void *, void **))                                                           \
    X(cuStreamIsCapturing, (void *, uint32_t *))                                                   \
    X(cuThreadExchangeStreamCaptureMode, (uint32_t *))                                             \
    X(cuMemGetInfo_v2, (size_t *, size_t *))                                                       \
    X(cuPointerGetAttribute, (void *, uint32_t, uint64_t))                                         \
    X(cuMemHostRegister_v2, (void *, size_t, unsigned))                                            \
    X(cuMemHostGetDevicePointer_v2, (uint64_t *, void *, unsigned))                                \
    X(cuMemcpyDtoHAsync_v2, (void *, uint64_t, size_t, void *))
