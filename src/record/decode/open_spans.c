#include "record/decode/open_spans.h"

#define MAX_OPEN_SPANS 1000000

struct span_stack *open_spans_of(struct open_spans *open, uint32_t tid)
{
    uint32_t track = feed_thread_track(open->feed, tid);
    const uint64_t *index = map_find(&open->stack_indexes, track);
    if (index)
        return &open->stacks.items[*index];
    if (!open->is_listed) {
        open->is_listed = true;
        open->next = *feed_open_spans(open->feed);
        *feed_open_spans(open->feed) = open;
    }
    if (!vector_push(&open->stacks, (struct span_stack){.track = track}) ||
        !map_put(&open->stack_indexes, track, open->stacks.count - 1))
        return NULL;
    return vector_last(&open->stacks);
}

bool open_spans_push(struct open_spans *open, struct span_stack *stack, struct open_span span)
{
    span.event.track = stack->track;
    stack->is_used = stack->is_used || vector_push(&open->used, stack - open->stacks.items);
    if (!stack->is_used || open->count >= MAX_OPEN_SPANS || !vector_push(&stack->spans, span))
        return false;
    stack->last_time = span.event.start;
    open->count++;
    return true;
}

static void write_span(struct open_spans *open, struct span_stack *stack, struct open_span *span,
                       int64_t end)
{
    span->event.duration = MAX(0, end - span->event.start);
    feed_event(open->feed, &span->event);
    stack->last_time = end;
    open->count--;
}

void open_spans_end(struct open_spans *open, struct span_stack *stack, size_t index, int64_t time)
{
    struct open_span *spans = stack->spans.items;
    write_span(open, stack, &spans[index], time);
    for (stack->spans.count--; index < stack->spans.count; index++)
        spans[index] = spans[index + 1];
}

void open_spans_end_some(struct open_spans *open, struct span_stack *stack,
                         int64_t (*end_of)(void *context, const struct open_span *span),
                         void *context)
{
    struct open_span *spans = stack->spans.items;
    size_t first_kept = stack->spans.count;
    for (size_t index = stack->spans.count; index-- > 0;) {
        int64_t end = end_of(context, &spans[index]);
        if (end == UNKNOWN)
            spans[--first_kept] = spans[index];
        else
            write_span(open, stack, &spans[index], end);
    }
    if (first_kept)
        vector_drop_first(&stack->spans, first_kept);
}

void open_spans_discard(struct open_spans *open, struct span_stack *stack)
{
    stack->spans.count--;
    open->count--;
}

void open_spans_cut(struct open_spans *open, struct span_stack *stack, int64_t time)
{
    // A record can slip in just after the stop; its callers must still contain it.
    time = MAX(time, stack->last_time);
    while (stack->spans.count) {
        vector_last(&stack->spans)->event.flags |= EVENT_OPEN_END;
        open_spans_end(open, stack, stack->spans.count - 1, time);
    }
}

void open_spans_cut_all(struct open_spans *open, int64_t time)
{
    VECTOR_EACH (index, &open->used) {
        open_spans_cut(open, &open->stacks.items[*index], time);
        open->stacks.items[*index].is_used = false;
    }
    open->used.count = 0;
}

void open_spans_visit(struct feed *feed, void (*visit)(void *context, const struct event *span),
                      void *context)
{
    for (const struct open_spans *open = *feed_open_spans(feed); open; open = open->next)
        VECTOR_EACH (stack, &open->stacks)
            for (size_t i = stack->spans.count; i-- > 0;)
                visit(context, &stack->spans.items[i].event);
}

void open_spans_free(struct open_spans *open)
{
    VECTOR_EACH (stack, &open->stacks)
        vector_free(&stack->spans);
    vector_free(&open->stacks);
    vector_free(&open->used);
    map_free(&open->stack_indexes);
}
