#include "probe/torch/observer.h"

#include <string.h>

#include "probe/clock.h"
#include "probe/comm/operators.h"
#include "probe/dictionary.h"
#include "probe/kineto/weight.h"
#include "probe/light/light.h"
#include "probe/light/updates.h"
#include "probe/python/python.h"
#include "probe/range/range.h"
#include "probe/steps/marks.h"
#include "probe/thread_streams.h"
#include "probe/torch/api.h"
#include "probe/torch/shapes.h"
#include "probe/torch/start_callback.h"
#include "probe/torch/values.h"
#include "wire/torch.h"

#define UPDATE_PREFIX "Optimizer.step#"

static struct thread_streams streams = {.source = WIRE_SOURCE_TORCH};
static _Atomic bool records_operators, records_shapes;
static _Atomic bool records_comm, only_marks_updates;
static const struct torch_record *_Atomic open_update;

static inline bool recording(void)
{
    return probe_recording() && atomic_load_explicit(&records_operators, memory_order_relaxed);
}

/** NULL if operators are not being recorded. */
static inline struct stream *own_stream(void)
{
    if (recording())
        return thread_streams_own(&streams);
    if (range_trigger)
        range_pause_stream(pthread_getspecific(streams.key));
    return NULL;
}

static inline uint8_t scope_of(const struct torch_record *record)
{
    return *((const uint8_t *)record + torch.scope_offset);
}

static inline bool is_update(const struct torch_record *record)
{
    return scope_of(record) == TORCH_SCOPE_USER &&
           strncmp(torch.name(record), UPDATE_PREFIX, strlen(UPDATE_PREFIX)) == 0;
}

__attribute__((used)) static void on_start(const struct torch_record *record)
{
    if (!probe_capturing()) {
        observer_idle();
        return;
    }
    if (atomic_load_explicit(&weight_wanted, memory_order_relaxed))
        weight_add(record);
    if (is_update(record) && !open_update && !python_follows_update())
        open_update = record;
    if (records_comm && probe_recording())
        comm_begin(record, scope_of(record));

    struct stream *stream = own_stream();
    if (stream && records_shapes && scope_of(record) != TORCH_SCOPE_USER)
        shapes_write(stream, record);
    struct wire_torch_begin *begin =
        stream ? stream_reserve(stream, WIRE_TORCH_BEGIN, sizeof(*begin)) : NULL;
    if (!begin)
        return;
    begin->head.detail = scope_of(record);
    begin->head.id = dictionary_text(torch.name(record));
    begin->address = (uintptr_t)record;
    begin->sequence = *(const int64_t *)((const char *)record + torch.sequence_offset);
    begin->site = python_current_site();
    begin->time = clock_now();
    stream_commit(stream);
}

static void on_end(const struct torch_record *record, void *context)
{
    (void)context;
    struct stream *stream = own_stream();
    struct wire_torch_end *end =
        stream ? stream_reserve(stream, WIRE_TORCH_END, sizeof(*end)) : NULL;
    if (end) {
        end->time = clock_now();
        end->address = (uintptr_t)record;
        stream_commit(stream);
    }
    // A collective may outlast the capture range that began it.
    if (records_comm && (probe_recording() || range_trigger))
        comm_end(record, scope_of(record));
    if (is_update(record) && !observer_is_redundant())
        marks_update_range();
    if (record == atomic_load_explicit(&open_update, memory_order_relaxed)) {
        open_update = NULL;
        marks_update("Optimizer.step", dictionary_text(torch.name(record)), WIRE_UPDATE_BY_RANGE);
    }
}

TORCH_START_CALLBACK(start_callback, on_start)

bool observer_prepare(bool wants_operators, struct torch_callback *callback)
{
    records_operators = wants_operators;
    records_shapes = probe_wants(WIRE_SOURCE_SHAPES) && torch_values_readable;
    records_comm = probe_wants(WIRE_SOURCE_COMM) && !comm_prepare();
    only_marks_updates = !wants_operators && !records_comm && !weight_wanted;
    open_update = NULL;
    *callback = (struct torch_callback){
        .start = (void (*)(void))start_callback,
        .end = on_end,
        .probability = 1,
        .needs_inputs = records_shapes || records_comm || weight_needs_inputs,
        .needs_ids = records_comm,
    };
    // torch rebuilds its list for each scope at every backward node, so none is asked for in vain.
    for (int scope = 0; scope < TORCH_SCOPE_COUNT; scope++) {
        bool is_mobile = scope >= TORCH_SCOPE_FIRST_MOBILE && scope < TORCH_SCOPE_USER;
        callback->scopes[scope] =
            scope == TORCH_SCOPE_USER || ((wants_operators || weight_wanted) && !is_mobile);
    }
    callback->scopes[TORCH_SCOPE_OPERATOR] |= records_comm;
    return thread_streams_prepare(&streams);
}

bool observer_is_redundant(void)
{
    return only_marks_updates && python_follows_every_thread();
}

static void note_pace(const struct torch_record *record, void *context)
{
    (void)context;
    observer_idle();
    struct wire_reply *reply = &probe_shared->reply;
    uint32_t index = is_update(record) ? reply->pace_count++ : WIRE_PACE_SIZE;
    if (index < WIRE_PACE_SIZE)
        reply->pace[index] = wire_now();
}

struct torch_callback observer_of_pace(void)
{
    return (struct torch_callback){
        .end = note_pace, .probability = 1, .scopes[TORCH_SCOPE_USER] = true};
}

static void note_update(const struct torch_record *record, void *context)
{
    (void)context;
    if (!light_is_on())
        observer_idle();
    else if (is_update(record))
        updates_mark(torch.name(record));
}

struct torch_callback observer_of_light(void)
{
    return (struct torch_callback){
        .end = note_update, .probability = 1, .scopes[TORCH_SCOPE_USER] = true};
}
