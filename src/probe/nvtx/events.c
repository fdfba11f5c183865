#include "probe/nvtx/events.h"

#include <pthread.h>

#include "probe/dictionary.h"
#include "probe/python/python.h"
#include "probe/range/nvtx_trigger.h"
#include "probe/range/range.h"
#include "probe/stream.h"

// Nothing waits while holding it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream stream = {.source = WIRE_SOURCE_NVTX};
static _Atomic bool may_have_open_spans;

static void write_call(enum wire_nvtx_type type, const char *domain, const char *message,
                       uint64_t range)
{
    struct wire_nvtx call = {
        .head = {type, 0, sizeof(call), dictionary_text(message)},
        .range = range,
        .domain = dictionary_text(domain),
        .tid = probe_thread_id(pthread_self()),
        .site = python_current_site(),
        .time = wire_now(),
    };
    pthread_mutex_lock(&lock);
    struct wire_nvtx *room = stream_reserve(&stream, type, sizeof(call));
    if (room) {
        *room = call;
        stream_commit(&stream);
    }
    may_have_open_spans = true;
    pthread_mutex_unlock(&lock);
}

static void pause_stream(void)
{
    pthread_mutex_lock(&lock);
    if (!probe_recording() && atomic_exchange(&may_have_open_spans, false))
        range_pause_stream(&stream);
    pthread_mutex_unlock(&lock);
}

void nvtx_write(enum wire_nvtx_type type, const char *domain, const char *message, uint64_t range)
{
    if (!nvtx_listening())
        return;
    bool triggers = range_trigger == WIRE_TRIGGER_NVTX;
    if (triggers && (type == WIRE_NVTX_PUSH || type == WIRE_NVTX_START))
        nvtx_trigger_opens(type, domain, message, range);
    if (probe_recording())
        write_call(type, domain, message, range);
    else if (may_have_open_spans)
        pause_stream();
    if (triggers && (type == WIRE_NVTX_POP || type == WIRE_NVTX_END))
        nvtx_trigger_closes(type, domain, range);
}

void nvtx_events_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
