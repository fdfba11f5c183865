#include "probe/nvtx/events.h"

#include <pthread.h>

#include "probe/dictionary.h"
#include "probe/python/python.h"
#include "probe/stream.h"

// Nothing waits while holding it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream stream = {.source = WIRE_SOURCE_NVTX};

void nvtx_write(enum wire_nvtx_type type, const char *domain, const char *message, uint64_t range)
{
    if (!probe_recording() || !nvtx_listening())
        return;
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
    pthread_mutex_unlock(&lock);
}

void nvtx_events_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
