// A double of CUPTI's activity interface and launch callbacks. Where the documentation leaves room,
// it does what is least convenient for its client. These variables give it costs, in nanoseconds:
//   FAKE_CUPTI_LAUNCH_COST  in each launch while kernels are traced, between its callbacks
//   FAKE_CUPTI_HIDDEN_COST  the same, before them
//   FAKE_CUPTI_SWITCH_COST  to enable or disable kernels, during which launches wait
// And these give it faults:
//   FAKE_CUPTI_OUT_OF_MEMORY   kernels cannot be enabled
//   FAKE_CUPTI_DEAF            they can, but have no records
//   FAKE_CUPTI_CUSTOM_RECORDS  an earlier client has left its own layouts switched on
//   FAKE_CUPTI_VERSION         in place of the release's last
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libcupti_records.h"

#define MAX_BUFFERS 2048
#define MAX_CALLS 2048

struct unfinished {
    uint64_t *timestamps;
    uint64_t start, end;
    struct unfinished *next;
};

static struct buffer {
    uint8_t *bytes;
    size_t size, used;
    pid_t owner; // the thread that fills it, where each has its own
    bool full;
    struct unfinished *unfinished;
} buffers[MAX_BUFFERS];

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static size_t buffer_count, buffered_bytes, peak_bytes, drop_count;
static _Atomic uint64_t kinds;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static CUpti_ActivityThreadIdType thread_ids;
static CUpti_TimestampCallbackFunc read_clock;
static bool subscribed, has_traced, clock_jumped, tells_of_failure, has_failed, spoils_next;
static pid_t used_in;
static CUpti_CallbackFunc call_back;
static void *callback_user;
static bool callbacks[3][MAX_CALLS]; // of the driver, the runtime and resources
static _Thread_local bool is_in_resource_callback;
static _Atomic uint64_t total_cost, session_count;
static bool has_traced_calls;
static _Atomic pid_t launcher; // the last thread to launch while tracing was on

static struct clock_pair {
    uint64_t wall, own;
} clock_origin;

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

static int take_lock(void)
{
    fake_gpu_require(!used_in || used_in == getpid(), "CUPTI was used in a forked child");
    fake_gpu_require(pthread_mutex_lock(&lock) == 0, "CUPTI was called from a buffer callback");
    used_in = getpid();
    return 0;
}

#define LOCKED __attribute__((cleanup(unlock), unused)) const int locked = take_lock()

// Not for flushing, which another thread may have begun as CUPTI failed.
#define LOCKED_AND_ALIVE                                                                           \
    LOCKED;                                                                                        \
    fake_gpu_require(!has_failed, "CUPTI was used after a fatal error had finalised it")

static struct clock_pair compare_clocks(void)
{
    for (;;) {
        uint64_t before = fake_gpu_now(), own = read_clock(), after = fake_gpu_now();
        if (after - before < 2000)
            return (struct clock_pair){before + (after - before) / 2, own};
    }
}

static void stamp(uint64_t timestamps[2], uint64_t start, uint64_t end)
{
    timestamps[0] = start;
    timestamps[1] = end;
    if (!read_clock)
        return;
    struct clock_pair now = compare_clocks();
    double rate = (double)(now.own - clock_origin.own) / (double)(now.wall - clock_origin.wall);
    for (int i = 0; i < 2; i++)
        timestamps[i] = now.own + (int64_t)((double)(int64_t)(timestamps[i] - now.wall) * rate);
}

// With `abandon`, work that is still running keeps its zero timestamps for good.
static void finish_work(struct buffer *buffer, bool abandon)
{
    uint64_t now = fake_gpu_now();
    for (struct unfinished **link = &buffer->unfinished, *work; (work = *link);) {
        if (work->end <= now)
            stamp(work->timestamps, work->start, work->end);
        if (work->end <= now || abandon) {
            *link = work->next;
            free(work);
        } else {
            link = &work->next;
        }
    }
}

static void deliver(bool only_full, bool forced)
{
    size_t kept = 0;
    for (size_t i = 0; i < buffer_count; i++) {
        struct buffer *buffer = &buffers[i];
        finish_work(buffer, forced);
        if (buffer->unfinished || (only_full && !buffer->full)) {
            buffers[kept++] = *buffer;
        } else {
            buffered_bytes -= buffer->size;
            complete_buffer(NULL, 0, buffer->bytes, buffer->size, buffer->used);
        }
    }
    buffer_count = kept;
}

static struct buffer *find_room(size_t size)
{
    pid_t owner = CUPTI_API_VERSION >= 130000 ? gettid() : 0;
    for (size_t i = 0; i < buffer_count; i++) {
        if (buffers[i].full || buffers[i].owner != owner)
            continue;
        if (buffers[i].used + size <= buffers[i].size)
            return &buffers[i];
        buffers[i].full = true;
        deliver(true, false);
        break;
    }
    struct buffer fresh = {.owner = owner};
    size_t max_records;
    request_buffer(&fresh.bytes, &fresh.size, &max_records);
    fake_gpu_require(fresh.bytes || CUPTI_API_VERSION >= 27, "refusing a buffer crashes CUPTI");
    if (!fresh.bytes)
        return NULL;
    fake_gpu_require((uintptr_t)fresh.bytes % 8 == 0 && fresh.size >= size && !max_records,
                     "a buffer must be aligned and hold a record");
    fake_gpu_require(buffer_count < MAX_BUFFERS, "buffers are lent without end");
    for (size_t i = 0; i < buffer_count; i++)
        fake_gpu_require(buffers[i].bytes != fresh.bytes, "a buffer was lent twice");
    memset(fresh.bytes, 0, fresh.size);
    buffered_bytes += fresh.size;
    peak_bytes = buffered_bytes > peak_bytes ? buffered_bytes : peak_bytes;
    buffers[buffer_count] = fresh;
    return &buffers[buffer_count++];
}

static void observe(const struct fake_activity *activity)
{
    if (used_in != getpid())
        return;
    LOCKED;
    if (!kinds)
        return;
    union record record;
    bool system_ids = thread_ids == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    record_fill(&record, activity, system_ids ? (uint32_t)gettid() : (uint32_t)pthread_self());
    if (!(kinds >> record.any.kind & 1) ||
        (activity->kind == FAKE_KERNEL && getenv("FAKE_CUPTI_DEAF")))
        return;
    struct record_shape shape = record_shape(record.any.kind);
    struct buffer *buffer = find_room(shape.size);
    if (!buffer) {
        drop_count++;
        return;
    }
    uint8_t *place = memcpy(buffer->bytes + buffer->used, &record, shape.size);
    buffer->used += shape.size;
    if (spoils_next)
        ((CUpti_Activity *)place)->kind = CUPTI_ACTIVITY_KIND_INVALID;
    spoils_next = false;
    uint64_t *timestamps = (uint64_t *)(place + shape.start_offset);
    if (activity->kind == FAKE_MEMORY || activity->kind == FAKE_POOL) {
        uint64_t instant[2];
        stamp(instant, activity->start, activity->start);
        *timestamps = *instant;
        return;
    }
    if (activity->kind == FAKE_CALL || activity->kind == FAKE_SYNC) {
        stamp(timestamps, activity->start, activity->end);
        return;
    }
    struct unfinished *work = malloc(sizeof(*work));
    *work = (struct unfinished){timestamps, activity->start, activity->end, buffer->unfinished};
    buffer->unfinished = work;
}

static void spend(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t cost = text ? strtoull(text, NULL, 10) : 0;
    for (uint64_t end = fake_gpu_now() + cost; cost && fake_gpu_now() < end;)
        ;
    total_cost += cost;
}

static void call_subscriber(const char *function, uint32_t correlation, bool has_ended)
{
    static _Thread_local uint64_t kept[2];
    bool runtime = strncmp(function, "cuda", 4) == 0;
    take_lock();
    CUpti_CallbackId id = find_call(function, runtime);
    CUpti_CallbackFunc callback = callbacks[runtime][id] ? call_back : NULL;
    void *user = callback_user;
    unlock(NULL);
    if (!has_ended)
        kept[runtime] = UINT64_C(0xdeadbeefdeadbeef);
    CUpti_CallbackData data = {.callbackSite = has_ended ? CUPTI_API_EXIT : CUPTI_API_ENTER,
                               .functionName = function,
                               .functionReturnValue = has_ended ? &(CUresult){CUDA_SUCCESS} : NULL,
                               .correlationData = &kept[runtime],
                               .correlationId = correlation};
    if (callback)
        callback(user, runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, id,
                 &data);
}

static void observe_call(const struct fake_activity *call, bool has_ended)
{
    if (used_in == getpid())
        call_subscriber(call->name, call->correlation, has_ended);
}

static void observe_node(CUgraphNode node, CUgraphNode original)
{
    CUpti_CallbackId id =
        original ? CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED : CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
    take_lock();
    CUpti_CallbackFunc callback = callbacks[2][id] ? call_back : NULL;
    void *user = callback_user;
    unlock(NULL);
    CUpti_GraphData graph = {.node = node, .originalNode = original};
    is_in_resource_callback = true;
    if (callback)
        callback(user, CUPTI_CB_DOMAIN_RESOURCE, id,
                 &(CUpti_ResourceData){.resourceDescriptor = &graph});
    is_in_resource_callback = false;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    if (!node)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *nodeId = node->id;
    return CUPTI_SUCCESS;
}

static void observe_launch(const struct fake_activity *call, bool has_ended)
{
    if (used_in != getpid())
        return;
    const char *inner = strstr(call->name, "Graph") ? "cuGraphLaunch" : "cuLaunchKernel";
    bool costs = !has_ended && kinds >> CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL & 1;
    if (costs)
        spend("FAKE_CUPTI_HIDDEN_COST");
    call_subscriber(has_ended ? inner : call->name, call->correlation, has_ended);
    call_subscriber(has_ended ? call->name : inner, call->correlation, has_ended);
    if (costs)
        spend("FAKE_CUPTI_LAUNCH_COST");
    if (kinds)
        launcher = gettid();
}

/** The sum of the costs so far, and how often kernels were enabled. */
uint64_t fake_cupti_cost(void), fake_cupti_sessions(void);

uint64_t fake_cupti_cost(void)
{
    return total_cost;
}

uint64_t fake_cupti_sessions(void)
{
    return session_count;
}

/** Leaves the next record incomplete. From 13.2 on. */
void fake_cupti_spoil(void);
void fake_cupti_spoil(void)
{
    LOCKED;
    spoils_next = true;
}

#if CUPTI_API_VERSION >= 20
/** A fatal error: CUPTI tells a subscriber that has asked for that, and finalises itself. */
void fake_cupti_fail(const char *message);
void fake_cupti_fail(const char *message)
{
    CUpti_StateData state = {.notification = {CUPTI_ERROR_OUT_OF_MEMORY, message}};
    if (tells_of_failure)
        call_back(callback_user, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
    LOCKED;
    has_failed = true;
    subscribed = false;
    call_back = NULL;
    kinds = 0;
}
#endif

/** What clients have left in CUPTI, as JSON. */
const char *fake_cupti_state(void);
const char *fake_cupti_state(void)
{
    LOCKED;
    static char text[256];
    snprintf(text, sizeof(text),
             "{\"subscribed\": %d, \"kinds\": %d, \"buffers\": %zu, \"thread_ids\": %d, "
             "\"clock_jumped\": %d, \"peak_bytes\": %zu}",
             subscribed, __builtin_popcountll(kinds), buffer_count, thread_ids, clock_jumped,
             peak_bytes);
    return text;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    const char *chosen = getenv("FAKE_CUPTI_VERSION");
    *version = chosen ? strtoul(chosen, NULL, 10) : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    return REAL(cuptiGetResultString)(result, str);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    return REAL(cuptiGetCallbackName)(domain, cbid, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    if (CUPTI_API_VERSION < 130200)
        return REAL(cuptiActivityGetNextRecord)(buffer, validBufferSizeBytes, record);
    uint8_t *next = *record ? (uint8_t *)*record + record_shape((*record)->kind).size : buffer;
    if (next >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (((CUpti_Activity *)next)->kind == CUPTI_ACTIVITY_KIND_INVALID)
        return CUPTI_ERROR_INVALID_KIND;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = read_clock ? read_clock() : fake_gpu_now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    LOCKED;
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    fake_gpu_require(!kinds && !buffer_count, "the clock was changed during a session");
    // GPU times are interpolated between readings, so a different clock garbles the next ones.
    uint64_t before, between, after;
    cuptiGetTimestamp(&before);
    between = funcTimestamp();
    cuptiGetTimestamp(&after);
    bool same = before <= between && between <= after;
    clock_jumped |= has_traced && !same;
    read_clock = funcTimestamp;
    if (!same || !clock_origin.wall)
        clock_origin = compare_clocks();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType *type)
{
    LOCKED;
    *type = thread_ids;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    LOCKED;
    fake_gpu_require(!kinds, "the type of thread id was changed during a session");
    thread_ids = type;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    LOCKED_AND_ALIVE;
    if (subscribed)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    fake_gpu_require(!tells_of_failure, "callbacks were left enabled");
    for (size_t id = 0; id < MAX_CALLS; id++)
        fake_gpu_require(!callbacks[0][id] && !callbacks[1][id] && !callbacks[2][id],
                         "callbacks were left enabled");
    subscribed = true;
    fake_gpu_call_observer = observe_call;
    fake_gpu_node_observer = observe_node;
    call_back = callback;
    callback_user = userdata;
    *subscriber = (CUpti_SubscriberHandle)&subscribed;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    LOCKED_AND_ALIVE;
    fake_gpu_require(subscribed && (void *)subscriber == &subscribed, "not the subscriber");
    subscribed = false;
    call_back = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    LOCKED_AND_ALIVE;
    if (!subscribed || (void *)subscriber != &subscribed || cbid >= MAX_CALLS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    fake_gpu_require(has_traced_calls || domain != CUPTI_CB_DOMAIN_DRIVER_API ||
                         cbid != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                     "until calls have been traced, switching a launch's callback garbles records");
    if (domain >= CUPTI_CB_DOMAIN_DRIVER_API && domain <= CUPTI_CB_DOMAIN_RESOURCE)
        callbacks[domain - CUPTI_CB_DOMAIN_DRIVER_API][cbid] = enable;
#if CUPTI_API_VERSION >= 20
    if (domain == CUPTI_CB_DOMAIN_STATE && cbid == CUPTI_CBID_STATE_FATAL_ERROR)
        tells_of_failure = enable;
#endif
    fake_gpu_require(domain < CUPTI_CB_DOMAIN_SIZE, "this release has no such domain");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    fake_gpu_require(false, "cuptiFinalize has crashed jobs, even from a callback");
    return CUPTI_ERROR_UNKNOWN;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    LOCKED;
    if (!funcBufferRequested || !funcBufferCompleted)
        return CUPTI_ERROR_INVALID_PARAMETER;
    fake_gpu_require(funcBufferCompleted == complete_buffer || (!kinds && !buffer_count),
                     "one client took the records of another");
    request_buffer = funcBufferRequested;
    complete_buffer = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    LOCKED_AND_ALIVE;
    fake_gpu_require(!getenv("FAKE_CUPTI_CUSTOM_RECORDS"), "records would have other layouts");
    fake_gpu_require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "this kind serialises the job's kernels");
    fake_gpu_require(request_buffer, "a kind was enabled before there were buffers");
    fake_gpu_check_unsafe_call();
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && getenv("FAKE_CUPTI_OUT_OF_MEMORY"))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        spend("FAKE_CUPTI_SWITCH_COST");
        session_count++;
    }
    if (!kinds)
        launcher = 0;
    kinds |= UINT64_C(1) << kind;
    fake_gpu_launch_observer = observe_launch;
    has_traced = true;
    has_traced_calls |= kind == CUPTI_ACTIVITY_KIND_DRIVER;
    fake_gpu_observer = observe;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    LOCKED_AND_ALIVE;
    // On hardware this crashes now and then. Only a launch's callbacks can keep its thread out.
    fake_gpu_require(!launcher || launcher == gettid() ||
                         callbacks[0][CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel],
                     "tracing was switched off while another thread was free to launch");
    kinds &= ~(UINT64_C(1) << kind);
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        spend("FAKE_CUPTI_SWITCH_COST");
    for (size_t i = 0; i < buffer_count && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL; i++)
        finish_work(&buffers[i], true);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    LOCKED;
    fake_gpu_require(!is_in_resource_callback, "only an API callback may flush");
    if (!complete_buffer)
        return CUPTI_ERROR_INVALID_OPERATION;
    deliver(false, flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    LOCKED;
    *dropped = context || streamId ? 0 : drop_count;
    drop_count -= *dropped;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    LOCKED;
    // The number of CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS, which older headers lack.
    fake_gpu_require(CUPTI_API_VERSION >= 130200 && attr == 11 && *valueSize == sizeof(uint8_t),
                     "only the attribute of custom records is modelled");
    *(uint8_t *)value = getenv("FAKE_CUPTI_CUSTOM_RECORDS") != NULL;
    return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130200
CUptiResult cuptiActivityGetEnabledKinds(CUpti_SubscriberHandle subscriber,
                                         CUpti_ActivityKind *buffer, uint32_t *bufferSize,
                                         uint32_t *enabledKindsCount)
{
    LOCKED;
    fake_gpu_require(!subscriber && !buffer && !bufferSize, "only counting is modelled");
    *enabledKindsCount = __builtin_popcountll(kinds);
    return CUPTI_SUCCESS;
}
#endif

// Accepted, with no effect here; most are for Kineto.
// NOLINTBEGIN
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define ACCEPT(function, ...)                                                                      \
    CUptiResult function(__VA_ARGS__)                                                              \
    {                                                                                              \
        LOCKED;                                                                                    \
        return CUPTI_SUCCESS;                                                                      \
    }

ACCEPT(cuptiActivitySetAttribute, CUpti_ActivityAttribute attribute, size_t *size, void *value)
ACCEPT(cuptiActivityPushExternalCorrelationId, CUpti_ExternalCorrelationKind kind, uint64_t id)
ACCEPT(cuptiActivityPopExternalCorrelationId, CUpti_ExternalCorrelationKind kind, uint64_t *id)
#if CUPTI_API_VERSION >= 23
ACCEPT(cuptiActivityEnableRuntimeApi, CUpti_CallbackId id, uint8_t enable)
ACCEPT(cuptiActivityEnableDriverApi, CUpti_CallbackId id, uint8_t enable)
#endif
#if CUPTI_API_VERSION >= 130000
ACCEPT(cuptiActivityEnableCudaEventDeviceTimestamps, uint8_t enable)
#endif
// NOLINTEND
