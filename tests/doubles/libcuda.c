// A double of the CUDA driver: eight devices, with the rules of contexts, pinned memory and graph
// capture. Only a test's job may wait for the GPU.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "fake_gpu.h"

#define DEVICE_COUNT 8
#define MAX_ITEMS 2048

struct CUctx_st {
    _Atomic int references;
};

struct CUstream_st {
    CUcontext context;
    bool blocking;
};

struct CUgraph_st {
    uint32_t id, count;
    struct CUgraphNode_st nodes[MAX_ITEMS];
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

void (*_Atomic fake_gpu_node_observer)(struct CUgraphNode_st *, struct CUgraphNode_st *);
void (*_Atomic fake_gpu_call_observer)(const struct fake_activity *, bool);
void (*_Atomic fake_gpu_observer)(const struct fake_activity *);
void (*_Atomic fake_gpu_launch_observer)(const struct fake_activity *, bool);

void *fake_gpu_stream;

static struct CUctx_st contexts[DEVICE_COUNT];
static _Atomic int initializations;
static _Atomic pid_t initialized_in;
static _Atomic uint32_t correlations;
static _Atomic CUstream capturing_stream;
static CUgraph captured_graph;
static _Atomic uint32_t graph_count;
static char *pinned;
static size_t pinned_size;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cell {
    uint64_t contents;
    int device;
} memory[MAX_ITEMS];
static struct copy {
    void *target;
    const void *source;
    size_t size;
} copies[MAX_ITEMS];
static size_t cell_count, copy_count;
static bool held;

static _Thread_local CUcontext context_stack[8];
static _Thread_local int context_depth;
static _Thread_local bool is_injecting;
static _Thread_local CUstreamCaptureMode capture_mode;

void fake_gpu_require(bool kept, const char *rule)
{
    if (!kept) {
        fprintf(stderr, "breach of contract: %s\n", rule);
        abort();
    }
}

uint64_t fake_gpu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint32_t fake_gpu_next_correlation(void)
{
    return ++correlations;
}

void fake_gpu_do(const struct fake_activity *activity)
{
    void (*observer)(const struct fake_activity *) = fake_gpu_observer;
    if (observer)
        observer(activity);
}

static struct fake_activity begin_call(const char *name)
{
    uint64_t start = fake_gpu_now();
    return (struct fake_activity){.name = name, .start = start, .correlation = ++correlations};
}

static void end_call(struct fake_activity *call)
{
    call->end = fake_gpu_now();
    fake_gpu_do(call);
}

static void announce(const struct fake_activity *call, bool has_ended)
{
    void (*observer)(const struct fake_activity *, bool) = fake_gpu_call_observer;
    if (observer)
        observer(call, has_ended);
}

static void announce_end(const struct fake_activity *call)
{
    announce(call, true);
}

/** After TRACED, for a function that has callbacks. */
#define ANNOUNCED                                                                                  \
    announce(&call, false);                                                                        \
    __attribute__((cleanup(announce_end), unused)) struct fake_activity announced = call

static void announce_node(CUgraphNode node, CUgraphNode original)
{
    void (*observer)(CUgraphNode, CUgraphNode) = fake_gpu_node_observer;
    if (observer)
        observer(node, original);
}

static CUgraphNode add_node(CUgraph graph, const char *kernel, uint64_t duration)
{
    fake_gpu_require(graph->count < MAX_ITEMS, "the test's graph is too large");
    CUgraphNode node = &graph->nodes[graph->count];
    *node = (struct CUgraphNode_st){(uint64_t)graph->id << 32 | graph->count++, duration, kernel};
    announce_node(node, NULL);
    return node;
}

#define TRACED                                                                                     \
    fake_gpu_require(!is_injecting, "the driver was called from within cuInit");                   \
    if (initialized_in != getpid())                                                                \
        return CUDA_ERROR_NOT_INITIALIZED;                                                         \
    __attribute__((cleanup(end_call), unused)) struct fake_activity call = begin_call(__func__)

static void launch(struct fake_activity kernel, uint64_t duration, uint32_t count)
{
    struct fake_activity call = begin_call(count > 1 ? "cudaGraphLaunch" : "cudaLaunchKernel");
    void (*observer)(const struct fake_activity *, bool) = fake_gpu_launch_observer;
    if (observer)
        observer(&call, false);
    call.start = fake_gpu_now();
    kernel.kind = FAKE_KERNEL;
    kernel.correlation = call.correlation;
    kernel.stream = 7;
    kernel.graph = count > 1;
    kernel.end = kernel.start ?: call.start;
    for (uint32_t i = 0; i < count; i++) {
        kernel.start = kernel.end;
        kernel.end += duration;
        fake_gpu_do(&kernel);
    }
    end_call(&call);
    if (observer)
        observer(&call, true);
}

void fake_gpu_launch(const char *kernel, uint64_t duration)
{
    if (capturing_stream && capturing_stream == fake_gpu_stream)
        add_node(captured_graph, kernel, duration);
    else
        launch((struct fake_activity){.name = kernel}, duration, 1);
}

static _Atomic uint64_t busy_until;

void fake_gpu_enqueue(const char *kernel, uint64_t duration, uint32_t count)
{
    uint64_t now = fake_gpu_now(), start = busy_until > now ? busy_until : now;
    busy_until = start + duration * count;
    launch((struct fake_activity){.name = kernel, .start = start}, duration, count);
}

struct errand {
    const char *thread, *kernel;
    uint64_t duration;
};

static void *run_errand(void *argument)
{
    const struct errand *errand = argument;
    prctl(PR_SET_NAME, errand->thread);
    fake_gpu_enqueue(errand->kernel, errand->duration, 1);
    return NULL;
}

void fake_gpu_enqueue_from(const char *thread, const char *kernel, uint64_t duration)
{
    pthread_t handle;
    struct errand errand = {thread, kernel, duration};
    fake_gpu_require(!pthread_create(&handle, NULL, run_errand, &errand), "no thread is left");
    pthread_join(handle, NULL);
}

uint64_t fake_gpu_busy_until(void)
{
    return busy_until;
}

uint64_t fake_gpu_allocate(int device, uint64_t contents)
{
    fake_gpu_require(cell_count < MAX_ITEMS, "the test allocates too much");
    memory[cell_count] = (struct cell){contents, device};
    return (uintptr_t)&memory[cell_count++];
}

static const struct cell *cell_at(CUdeviceptr address)
{
    size_t index = (address - (uintptr_t)memory) / sizeof(*memory);
    return index < cell_count ? &memory[index] : NULL;
}

static void land_copies(void)
{
    for (size_t i = 0; i < copy_count; i++)
        memcpy(copies[i].target, copies[i].source, copies[i].size);
    copy_count = 0;
}

void fake_gpu_hold(bool hold)
{
    pthread_mutex_lock(&lock);
    held = hold;
    if (!held)
        land_copies();
    pthread_mutex_unlock(&lock);
}

int fake_gpu_initializations(void)
{
    return initializations;
}

int fake_gpu_contexts_held(void)
{
    int count = context_depth;
    for (int i = 0; i < DEVICE_COUNT; i++)
        count += contexts[i].references;
    return count;
}

void fake_gpu_check_unsafe_call(void)
{
    fake_gpu_require(!capturing_stream || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
                     "an unsafe call invalidated a graph capture");
}

static CUcontext current_context(void)
{
    fake_gpu_require(context_depth, "this call needs a current context");
    return context_stack[context_depth - 1];
}

static CUcontext context_of(CUstream stream)
{
    return (uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD ? stream->context
                                                               : current_context();
}

static bool is_pinned(const char *address)
{
    return pinned && address >= pinned && address < pinned + pinned_size;
}

CUresult cuInit(unsigned Flags)
{
    fake_gpu_require(Flags == 0, "cuInit takes no flags");
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    if (!initializations++ && tool) {
        int (*inject)(void) = dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection");
        is_injecting = true;
        fake_gpu_require(inject && inject(), "the injected tool did not start");
        is_injecting = false;
    }
    initialized_in = getpid();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    const char *chosen = getenv("FAKE_DRIVER_VERSION");
    *driverVersion = chosen ? (int)strtol(chosen, NULL, 10) : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    TRACED;
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    TRACED;
    *device = ordinal;
    return ordinal >= 0 && ordinal < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    TRACED;
    (void)dev;
    int capability = (int)strtol(getenv("FAKE_CAPABILITY") ?: "90", NULL, 10);
    bool is_major = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    fake_gpu_require(is_major || attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                     "only the compute capability is modelled");
    *pi = is_major ? capability / 10 : capability % 10;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    TRACED;
    snprintf(name, len, "Fake GPU %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    TRACED;
    for (size_t i = 0; i < sizeof(uuid->bytes); i++)
        uuid->bytes[i] = (char)(i << 4 | dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    TRACED;
    *bytes = (size_t)(80 + dev) << 30;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    TRACED;
    *flags = 0;
    *active = contexts[dev].references > 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    TRACED;
    *pctx = &contexts[dev];
    contexts[dev].references++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    TRACED;
    fake_gpu_require(contexts[dev].references-- > 0, "released a context that was not retained");
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    TRACED;
    (void)dev;
    pinned = NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    TRACED;
    fake_gpu_require(ctx->references > 0 && context_depth < 8, "pushed a dead context");
    context_stack[context_depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    TRACED;
    *pctx = current_context();
    context_depth--;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    TRACED;
    *phStream = malloc(sizeof(**phStream));
    **phStream = (struct CUstream_st){current_context(), !(Flags & CU_STREAM_NON_BLOCKING)};
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    TRACED;
    *pctx = context_of(hStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    TRACED;
    fake_gpu_require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "only the strictest mode is modelled");
    ANNOUNCED;
    captured_graph = calloc(1, sizeof(*captured_graph));
    captured_graph->id = ++graph_count;
    capturing_stream = hStream;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    TRACED;
    ANNOUNCED;
    if (phGraph)
        *phGraph = captured_graph;
    fake_gpu_require(capturing_stream == hStream, "that stream is not capturing");
    capturing_stream = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    TRACED;
    (void)flags;
    *phGraphExec = calloc(1, sizeof(**phGraphExec));
    CUgraph copy = &(*phGraphExec)->graph;
    copy->id = ++graph_count;
    for (CUgraphNode node = hGraph->nodes; node < hGraph->nodes + hGraph->count; node++)
        announce_node(add_node(copy, node->kernel, node->duration), node);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    TRACED;
    (void)hStream;
    CUgraph graph = &hGraphExec->graph;
    struct fake_activity kernel = {.kind = FAKE_KERNEL,
                                   .correlation = call.correlation,
                                   .stream = 7,
                                   .graph = graph->id,
                                   .end = call.start};
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        kernel.name = node->kernel;
        kernel.graph_node = node->id;
        kernel.start = kernel.end;
        busy_until = kernel.end += node->duration;
        fake_gpu_do(&kernel);
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    TRACED;
    ANNOUNCED;
    while (fake_gpu_now() <= busy_until)
        usleep(100);
    return CUDA_SUCCESS;
}

// Their header, cudaProfiler.h, is in a package of its own.
CUresult cuProfilerStart(void), cuProfilerStop(void);

CUresult cuProfilerStart(void)
{
    TRACED;
    ANNOUNCED;
    return CUDA_SUCCESS;
}

CUresult cuProfilerStop(void)
{
    TRACED;
    ANNOUNCED;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    TRACED;
    uint32_t device = current_context() - contexts;
    *dptr = fake_gpu_allocate((int)device, 0);
    fake_gpu_do(&(struct fake_activity){.kind = FAKE_MEMORY,
                                        .type = 1,
                                        .target_kind = 3,
                                        .start = call.start,
                                        .bytes = bytesize,
                                        .address = *dptr,
                                        .device = device,
                                        .correlation = call.correlation});
    return CUDA_SUCCESS;
}

static bool is_blocked_by_capture(CUstream stream)
{
    CUstream capturing = capturing_stream;
    return (!stream || stream == CU_STREAM_LEGACY) && capturing && capturing->blocking &&
           capturing->context == current_context();
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    TRACED;
    *captureStatus = hStream && hStream == capturing_stream ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                            : CU_STREAM_CAPTURE_STATUS_NONE;
    return is_blocked_by_capture(hStream) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    TRACED;
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    TRACED;
    size_t device = current_context() - contexts;
    fake_gpu_check_unsafe_call();
    *total = (80 + device) << 30;
    *free = (size_t)50 << 30;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    TRACED;
    fake_gpu_require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                     "pooled and mapped memory has a device, but no context");
    if (!cell_at(ptr))
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)data = cell_at(ptr)->device;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    TRACED;
    current_context();
    fake_gpu_check_unsafe_call();
    fake_gpu_require(Flags & CU_MEMHOSTREGISTER_PORTABLE, "pinned for only one context");
    if (is_pinned(p))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    pinned = p;
    pinned_size = bytesize;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    TRACED;
    current_context();
    *pdptr = (uintptr_t)p;
    return is_pinned(p) && !Flags ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    TRACED;
    const struct cell *cell = cell_at(srcDevice);
    if (!cell || ByteCount > sizeof(cell->contents))
        return CUDA_ERROR_INVALID_VALUE;
    fake_gpu_require(is_pinned(dstHost), "a copy to pageable memory waits for the GPU");
    fake_gpu_require(!(hStream && hStream == capturing_stream) && !is_blocked_by_capture(hStream),
                     "a copy became part of the job's graph, or invalidated it");
    fake_gpu_require(context_of(hStream) == &contexts[cell->device],
                     "a copy on another device's stream does not wait for the value");
    pthread_mutex_lock(&lock);
    fake_gpu_require(copy_count < MAX_ITEMS, "a full queue makes the caller wait");
    copies[copy_count++] = (struct copy){dstHost, &cell->contents, ByteCount};
    if (!held)
        land_copies();
    pthread_mutex_unlock(&lock);
    fake_gpu_do(&(struct fake_activity){.kind = FAKE_COPY,
                                        .start = call.start,
                                        .end = call.start + 1000,
                                        .bytes = ByteCount,
                                        .correlation = call.correlation,
                                        .device = cell->device,
                                        .type = 2,
                                        .source_kind = 3,
                                        .target_kind = 2});
    return CUDA_SUCCESS;
}
