#include "probe/cuda/launches.h"

#include <string.h>

#include "probe/cuda/cupti_library.h"
#include "probe/cuda/launchers.h"
#include "probe/cuda/subscription.h"
#include "probe/probe.h"
#include "probe/thread_streams.h"
#include "wire/gpu.h"

static struct thread_streams streams = {.source = WIRE_SOURCE_GPU};
static _Atomic uint32_t last_correlation;

static void write_launch(const struct cupti_callback_data *call)
{
    struct stream *stream = thread_streams_own(&streams);
    struct wire_gpu_call *launch =
        stream ? stream_reserve(stream, WIRE_GPU_LAUNCH, sizeof(*launch)) : NULL;
    if (!launch)
        return;
    // A runtime function ends just after the driver's, which has given the launcher.
    if (atomic_exchange(&last_correlation, call->correlation) != call->correlation)
        launch->head.id = launchers_identify();
    launch->tid = probe_thread_id(pthread_self());
    launch->correlation = call->correlation;
    launch->start = (int64_t)*call->kept;
    launch->end = wire_now();
    stream_commit(stream);
}

static void note_launch(const struct cupti_callback_data *call)
{
    if (!probe_recording())
        return;
    if (call->site == CUPTI_CALL_ENTER)
        *call->kept = wire_now();
    else
        write_launch(call);
}

bool launches_begin(void)
{
    if (!thread_streams_prepare(&streams)) {
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "the job has used up its thread-specific keys; 'gputap attach' needs none "
                     "for its GPU source");
        return false;
    }
    launchers_begin();
    last_correlation = 0;
    return cupti_succeeded(subscription_follow(INTEREST_LAUNCHES, note_launch), "report launches");
}

void launches_end(void)
{
    subscription_follow(INTEREST_LAUNCHES, NULL);
}
