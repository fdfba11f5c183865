#include "analysis/heap/use.h"

#include <string.h>

#include "base/keyed.h"
#include "trace/cursor.h"
#include "trace/heap.h"

static void add_amount(struct heap_amount *sum, struct heap_amount amount)
{
    sum->bytes = time_add(sum->bytes, amount.bytes);
    sum->blocks = time_add(sum->blocks, amount.blocks);
}

void heap_holder_add(struct heap_holder *sum, const struct heap_holder *holder)
{
    add_amount(&sum->allocated, holder->allocated);
    add_amount(&sum->live, holder->live);
    add_amount(&sum->at_peak, holder->at_peak);
    sum->is_estimate |= holder->is_estimate;
}

static struct heap_holder change_of(const struct trace *trace, const struct event *event)
{
    int64_t blocks = 1;
    VECTOR_EACH (arg, &trace->args.items[event->args])
        if (arg->type == ARG_INTEGER && strcmp(arg->key, HEAP_STANDS_FOR) == 0)
            blocks = time_clamp(MAX(arg->integer, 1));
    struct heap_amount amount = {time_clamp(event->value), event->value < 0 ? -blocks : blocks};
    return (struct heap_holder){.live = amount,
                                .allocated = event->value < 0 ? (struct heap_amount){0} : amount,
                                .is_estimate = blocks > 1};
}

/** A holder that has not changed since the latest peak still holds what it did then. */
static void catch_up(struct heap_holder *holder, const struct heap_use *use)
{
    if (holder->peaks_seen != use->all.peaks_seen)
        holder->at_peak = holder->live;
    holder->peaks_seen = use->all.peaks_seen;
}

struct error *heap_use_read(const struct trace *trace, uint32_t process,
                            const struct heap_visitor *visitor, struct heap_use *use)
{
    SCOPED(map) struct map holder_by_stack = {0};
    SCOPED(map) struct map live = {0};
    SCOPED(cursor)
    struct cursor *events =
        cursor_open(trace, select_process(trace, process, KIND_BIT(EVENT_HEAP)));
    for (const struct event *event; (event = cursor_next(events));) {
        if (event->value < 0 && !map_find(&live, event->link))
            continue;
        if (event->value < 0)
            map_remove(&live, event->link);
        struct heap_holder *holder = keyed_item(&use->holders, &holder_by_stack, event->stack,
                                                (struct heap_holder){.stack = event->stack});
        if (!holder || (event->value >= 0 && !map_put(&live, event->link, true)))
            return error_no_memory();
        struct heap_holder change = change_of(trace, event);
        catch_up(holder, use);
        heap_holder_add(holder, &change);
        heap_holder_add(&use->all, &change);
        if (use->all.live.bytes > use->all.at_peak.bytes) {
            use->all.at_peak = use->all.live;
            use->all.peaks_seen++;
            use->peak_time = event->start;
        }
        if (visitor)
            visitor->changed(visitor->context, event->start, use->all.live.bytes);
    }
    VECTOR_EACH (holder, &use->holders)
        catch_up(holder, use);
    return cursor_failure(events);
}
