#include "probe/cuda/subscription.h"

#include <errno.h>

#include "probe/cuda/cupti_library.h"
#include "probe/cuda/graphs.h"

static void *subscriber;
static call_listener *_Atomic listeners[INTEREST_COUNT], *_Atomic work_guard;

// Of the driver's functions and of the runtime's. Found by name, so that those of a later CUDA
// count too.
static uint8_t interests[2][CUPTI_CALL_ID_LIMIT];
static bool queues_work[CUPTI_CALL_ID_LIMIT]; // of the driver's

static enum interest interest_in(const char *function)
{
    if (cupti_launches_kernels(function))
        return INTEREST_LAUNCHES;
    if (strstr(function, "StreamBeginCapture") || strstr(function, "StreamEndCapture"))
        return INTEREST_GRAPHS;
    if (strstr(function, "cudaDeviceSynchronize") || strstr(function, "cuCtxSynchronize"))
        return INTEREST_WAITS;
    if (strstr(function, "ProfilerStart"))
        return INTEREST_PROFILER_START;
    if (strstr(function, "ProfilerStop"))
        return INTEREST_PROFILER_STOP;
    return 0;
}

static void find_interests(void)
{
    static bool found;
    for (int runtime = 0; runtime < 2 && !found; runtime++) {
        for (uint32_t id = 1; id < CUPTI_CALL_ID_LIMIT; id++) {
            const char *name = NULL;
            if (cupti.cuptiGetCallbackName(CUPTI_DOMAIN_DRIVER + runtime, id, &name) != CUPTI_OK ||
                !name)
                continue;
            interests[runtime][id] = interest_in(name);
            if (!runtime)
                queues_work[id] =
                    strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset");
        }
    }
    found = true;
}

static void dispatch(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user;
    int saved_errno = errno;
    if (domain == CUPTI_DOMAIN_STATE && id == CUPTI_STATE_FATAL) {
        cupti_abandon(data);
    } else if (domain == CUPTI_DOMAIN_RESOURCE && listeners[INTEREST_GRAPHS]) {
        graphs_note_node(id, data);
    } else if ((domain == CUPTI_DOMAIN_DRIVER || domain == CUPTI_DOMAIN_RUNTIME) &&
               id < CUPTI_CALL_ID_LIMIT) {
        call_listener *guard = work_guard;
        if (guard && domain == CUPTI_DOMAIN_DRIVER && queues_work[id])
            guard(data);
        call_listener *listener = listeners[interests[domain == CUPTI_DOMAIN_RUNTIME][id]];
        if (listener)
            listener(data);
    }
    errno = saved_errno;
}

static void follow_fatal_errors(bool enable)
{
    if (cupti.version >= CUPTI_VERSION_12_2)
        cupti.cuptiEnableCallback(enable, subscriber, CUPTI_DOMAIN_STATE, CUPTI_STATE_FATAL);
}

int subscription_take(void)
{
    if (subscriber)
        return CUPTI_OK;
    void *taken;
    int result = cupti.cuptiSubscribe(&taken, dispatch, NULL);
    if (result == CUPTI_OK) {
        subscriber = taken;
        follow_fatal_errors(true);
    }
    return result;
}

bool subscription_is_ours(void)
{
    return subscriber;
}

int subscription_follow(enum interest interest, call_listener *listener)
{
    if (!subscriber || listeners[interest] == listener)
        return CUPTI_OK;
    find_interests();
    listeners[interest] = listener;
    bool enable = listener;
    if (interest == INTEREST_GRAPHS) {
        cupti.cuptiEnableCallback(enable, subscriber, CUPTI_DOMAIN_RESOURCE, CUPTI_NODE_CREATED);
        cupti.cuptiEnableCallback(enable, subscriber, CUPTI_DOMAIN_RESOURCE, CUPTI_NODE_CLONED);
    }
    // CUPTI names some functions that it no longer traces, so one success is enough.
    int result = CUPTI_INVALID_PARAMETER;
    for (int runtime = 0; runtime < 2; runtime++) {
        for (uint32_t id = 1; id < CUPTI_CALL_ID_LIMIT; id++) {
            if (interests[runtime][id] != interest)
                continue;
            int own =
                cupti.cuptiEnableCallback(enable, subscriber, CUPTI_DOMAIN_DRIVER + runtime, id);
            result = result == CUPTI_OK ? result : own;
        }
    }
    return result;
}

void subscription_guard_work(call_listener *listener)
{
    find_interests();
    work_guard = listener;
    for (uint32_t id = 1; id < CUPTI_CALL_ID_LIMIT; id++)
        if (queues_work[id] && !listeners[interests[0][id]])
            cupti.cuptiEnableCallback(listener != NULL, subscriber, CUPTI_DOMAIN_DRIVER, id);
}

void subscription_release(void)
{
    for (enum interest interest = 1; interest < INTEREST_COUNT; interest++)
        subscription_follow(interest, NULL);
    graphs_stop();
    if (!subscriber)
        return;
    follow_fatal_errors(false);
    cupti.cuptiUnsubscribe(subscriber);
    subscriber = NULL;
}
