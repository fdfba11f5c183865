#include <stdlib.h>

#include "record/decode/native_stacks.h"
#include "trace/heap.h"
#include "wire/heap.h"

#define LARGEST_BLOCK (UINT64_C(1) << 48)

struct heap {
    struct feed *feed;
    struct native_stacks *stacks;
    uint32_t args[WIRE_HEAP_MOST_SHIFT + 1]; // by shift
};

static void *create(struct feed *feed)
{
    SCOPED(memory) struct heap *heap = malloc(sizeof(*heap));
    if (!heap)
        return NULL;
    *heap = (struct heap){.feed = feed, .stacks = native_stacks_create(feed)};
    return heap->stacks ? TAKE(heap) : NULL;
}

static uint32_t args_of(struct heap *heap, unsigned shift)
{
    struct arg count = {HEAP_STANDS_FOR, ARG_INTEGER, .integer = INT64_C(1) << shift};
    if (shift && !heap->args[shift])
        heap->args[shift] = trace_writer_args(feed_writer(heap->feed), &count, 1);
    return heap->args[shift];
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    struct heap *heap = state;
    const struct wire_heap *block = RECORD_AS(wire_heap, record);
    if (!block || record->type > WIRE_HEAP_FREE || record->detail > WIRE_HEAP_MOST_SHIFT ||
        block->size > LARGEST_BLOCK >> record->detail)
        return false;
    struct named_stack named = native_stacks_name(heap->stacks, block->stack);
    int64_t bytes = (int64_t)(block->size << record->detail);
    feed_event(heap->feed, &(struct event){.start = feed_time(heap->feed, block->time),
                                           .value = record->type == WIRE_HEAP_FREE ? -bytes : bytes,
                                           .link = block->number,
                                           .track = feed_thread_track(heap->feed, origin.tid),
                                           .stack = named.stack,
                                           .args = args_of(heap, record->detail),
                                           .kind = EVENT_HEAP});
    return true;
}

static void destroy(void *state)
{
    struct heap *heap = state;
    native_stacks_destroy(heap->stacks);
    free(heap);
}

const struct decoder heap_decoder = {.create = create, .decode = decode, .destroy = destroy};
