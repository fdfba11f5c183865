#include "analysis/snapshot/state.h"

#include "base/words.h"
#include "trace/cursor.h"
#include "trace/snapshot.h"

// An expandable segment gives memory back in pages of these sizes.
#define SMALL_PAGE (2 << 20)
#define LARGE_PAGE (20 << 20)

#define MAX_HEAP_BYTES (INT64_C(1) << 60) // beyond which a damaged file's segments are ignored

void scoped_heaps(struct heaps *heaps)
{
    VECTOR_EACH (heap, &heaps->list) {
        vector_free(&heap->segments);
        vector_free(&heap->blocks);
    }
    vector_free(&heaps->list);
}

static int64_t integer_arg(const struct trace *trace, const struct event *event, const char *key,
                           int64_t otherwise)
{
    const struct arg *arg = trace_arg(trace, event->args, key, ARG_INTEGER);
    return arg ? arg->integer : otherwise;
}

static bool add_segment(const struct trace *trace, struct heap *heap, const struct event *event)
{
    const struct arg *pool = trace_arg(trace, event->args, "segment_pool_id", ARG_JSON);
    struct segment segment = {
        .address = event->link,
        .stream = integer_arg(trace, event, "stream", UNKNOWN),
        .type = trace_text_arg(trace, event->args, "segment_type"),
        .pool = pool && strcmp(pool->text, "[0,0]") != 0 ? pool->text : NULL,
        .is_expandable = integer_arg(trace, event, "is_expandable", 0),
        .first_block = heap->blocks.count,
        .usage.reserved = MIN(event->value, MAX_HEAP_BYTES - heap->usage.reserved),
    };
    heap->usage.reserved += segment.usage.reserved;
    return vector_push(&heap->segments, segment);
}

static bool add_block(const struct trace *trace, struct heap *heap, const struct event *event)
{
    struct segment *segment = vector_last(&heap->segments);
    const char *state = trace_text_arg(trace, event->args, "state") ?: "";
    struct block block = {
        .address = event->link,
        .bytes = MIN(event->value, usage_free(&segment->usage)),
        .stack = event->stack,
        .state = strcmp(state, "active_allocated") == 0 ? BLOCK_ALLOCATED
                 : starts_with(state, "active_")        ? BLOCK_PENDING
                                                        : BLOCK_FREE,
    };
    block.requested =
        MAX(0, MIN(integer_arg(trace, event, "requested_size", INT64_MAX), block.bytes));
    if (block.state == BLOCK_ALLOCATED) {
        segment->usage.allocated += block.bytes;
        segment->usage.requested += block.requested;
    } else if (block.state == BLOCK_PENDING) {
        segment->usage.pending += block.bytes;
    } else {
        segment->usage.largest_free = MAX(segment->usage.largest_free, block.bytes);
    }
    segment->block_count++;
    return vector_push(&heap->blocks, block);
}

static void add_action(struct shortage *shortage, const char *action, const struct event *event)
{
    int64_t bytes = time_clamp(event->value);
    if (strcmp(action, SNAPSHOT_OOM) == 0)
        *shortage = (struct shortage){shortage->count + 1, .last = *event};
    else if (STARTS_WITH(action, "free_requested", "segment_alloc", "segment_map"))
        shortage->cached_since = time_add(shortage->cached_since, bytes);
    else if (STARTS_WITH(action, "alloc", "segment_free", "segment_unmap"))
        shortage->cached_since = time_add(shortage->cached_since, -bytes);
    shortage->later_allocations += strcmp(action, "alloc") == 0;
}

static int64_t whole_pages(const struct segment *segment, const struct block *block)
{
    int64_t page = segment->type && strcmp(segment->type, "small") == 0 ? SMALL_PAGE : LARGE_PAGE;
    int64_t before = (page - (block->address - segment->address) % page) % page;
    return MAX(0, block->bytes - before) / page * page;
}

static void divide_free(const struct heap *heap, struct segment *segment)
{
    struct usage *usage = &segment->usage;
    int64_t free = usage_free(usage);
    if (segment->pool)
        usage->pooled = free;
    else if (free == usage->reserved)
        usage->releasable = free;
    else if (segment->is_expandable)
        EACH_BLOCK (block, heap, segment)
            if (block->state == BLOCK_FREE)
                usage->releasable += MIN(whole_pages(segment, block), free - usage->releasable);
    usage->stranded = free - usage->pooled - usage->releasable;
}

static void add_up(struct heap *heap)
{
    struct usage *all = &heap->usage;
    VECTOR_EACH (segment, &heap->segments) {
        divide_free(heap, segment);
        all->allocated += segment->usage.allocated;
        all->requested += segment->usage.requested;
        all->pending += segment->usage.pending;
        all->stranded += segment->usage.stranded;
        all->releasable += segment->usage.releasable;
        all->pooled += segment->usage.pooled;
        all->largest_free = MAX(all->largest_free, segment->pool ? 0 : segment->usage.largest_free);
    }
}

static struct error *read_heap(const struct trace *trace, uint32_t track, struct heap *heap)
{
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_tracks(&track, 1, KIND_BIT(EVENT_SNAPSHOT)));
    bool fits = true;
    for (const struct event *event; fits && (event = cursor_next(events));) {
        const char *name = trace->symbols.items[event->symbol].name;
        if (event->value < 0)
            continue;
        if (strcmp(name, SNAPSHOT_SEGMENT) == 0)
            fits = add_segment(trace, heap, event);
        else if (strcmp(name, SNAPSHOT_BLOCK) == 0 && heap->segments.count)
            fits = add_block(trace, heap, event);
        else
            add_action(&heap->shortage, name, event);
    }
    add_up(heap);
    return fits ? cursor_failure(events) : error_no_memory();
}

struct error *heaps_read(const struct trace *trace, struct heaps *heaps)
{
    for (uint32_t id = 0; id < trace->tracks.count; id++) {
        const struct trace_track *track = &trace->tracks.items[id];
        if (track->type != TRACK_PROCESS || track->device == UNKNOWN ||
            !(trace->parts.items[track->process].kinds & KIND_BIT(EVENT_SNAPSHOT)))
            continue;
        if (!vector_push(&heaps->list, (struct heap){track->process, .device = track->device}))
            return error_no_memory();
        struct heap *heap = vector_last(&heaps->list);
        struct error *error = read_heap(trace, id, heap);
        if (error)
            return error;
        heaps->list.count -= !heap->segments.count && !heap->shortage.count;
    }
    return NULL;
}

bool heap_is_worst(const struct heaps *heaps, const struct heap *heap,
                   int64_t (*badness)(const struct heap *))
{
    int64_t own = badness(heap);
    VECTOR_EACH (other, &heaps->list)
        if (!own || (other->process == heap->process && badness(other) + (other < heap) > own))
            return false;
    return true;
}
