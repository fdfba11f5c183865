#include "analysis/timeline/links.h"

#include "analysis/calls/roles.h"

// Flow ends that are looked at within one span.
#define MAX_FLOW_ENDS 64

static int by_time(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    if (a->span.start != b->span.start)
        return COMPARE(a->span.start, b->span.start);
    return a->lane != b->lane ? COMPARE(a->lane->id, b->lane->id)
                              : COMPARE(a->span.row, b->span.row);
}

struct found launch_of(struct inquiry *inquiry, const struct found *work)
{
    SCOPED(found_list) struct found_list calls = {0};
    find_keyed(inquiry, work->lane, LANE_THREAD, KEY_LINK, work->span.link, &calls);
    struct found first = {0};
    VECTOR_EACH (call, &calls.all)
        if (found_is(call, API_KINDS) && (!first.lane || by_time(call, &first) < 0))
            first = *call;
    return first;
}

void work_of(struct inquiry *inquiry, const struct found *call, struct found_list *list)
{
    find_keyed(inquiry, call->lane, LANE_STREAM, KEY_LINK, call->span.link, list);
    vector_sort(&list->all, by_time);
}

static bool is_backward(const struct found *op)
{
    return found_is(op, KIND_BIT(EVENT_OPERATOR)) && op->span.value &&
           (op->span.flags & EVENT_BACKWARD ||
            operator_evaluates_backward(lane_name_symbol(op->lane, op->span.name)->name));
}

static void find_sequence(struct inquiry *inquiry, const struct found *op, struct found_list *list)
{
    find_keyed(inquiry, op->lane, LANE_THREAD, KEY_SEQUENCE, op->span.value, list);
    vector_sort(&list->all, by_time);
}

struct found forward_of(struct inquiry *inquiry, const struct found_list *callers)
{
    VECTOR_EACH (caller, &callers->all) {
        if (!is_backward(caller))
            continue;
        SCOPED(found_list) struct found_list same = {0};
        find_sequence(inquiry, caller, &same);
        // Several operators may see one number; the last of them is the one that uses it up.
        struct found forward = {0};
        VECTOR_EACH (op, &same.all) {
            if (is_backward(op))
                break;
            forward = *op;
        }
        return forward;
    }
    return (struct found){0};
}

/** The innermost backward operator of a forward one that holds the last to see its number. */
static struct found backward_of(struct inquiry *inquiry, const struct found *forward)
{
    SCOPED(found_list) struct found_list same = {0};
    find_sequence(inquiry, forward, &same);
    struct found backward = {0};
    VECTOR_EACH (op, &same.all) {
        if (!is_backward(op) && !backward.lane && op->span.start > forward->span.end)
            break;
        if (is_backward(op) && (!backward.lane || op->span.start < backward.span.end))
            backward = *op;
    }
    return backward;
}

static void add(struct links *links, const char *relation, struct found to)
{
    for (size_t i = 0; i < links->count; i++)
        if (found_same(&links->items[i].to, &to))
            return;
    if (to.lane && links->count < MAX_LINKS)
        links->items[links->count++] = (struct link){relation, to};
    else if (to.lane)
        links->has_more = true;
}

static bool has_streams(const struct timeline *timeline, const struct lane *near)
{
    EACH_SIBLING(lane, timeline, near)
    if (lane->type == LANE_STREAM)
        return true;
    return false;
}

static void add_work_within(struct inquiry *inquiry, const struct found *event, struct links *links)
{
    const struct span *own = &event->span;
    SCOPED(scan)
    struct scan scan =
        scan_starting(inquiry, event->lane, own->start, MAX(own->start, own->end - 1));
    for (const struct span *span; !links->has_more && (span = scan_next(&scan));) {
        if (span->row < own->row || !(KIND_BIT(span->kind) & API_KINDS))
            continue;
        SCOPED(found_list) struct found_list work = {0};
        work_of(inquiry, &(struct found){event->lane, *span}, &work);
        VECTOR_EACH (found, &work.all)
            add(links, "work", *found);
    }
}

/** What an end of a flow is attached to: the innermost span of its track. */
static struct found holder_of(struct inquiry *inquiry, const struct found *end)
{
    EACH_SIBLING(lane, inquiry->timeline, end->lane)
    if (lane->track == end->lane->track && (lane->type == LANE_THREAD || lane->type == LANE_STREAM))
        return find_innermost(inquiry, lane, end->span.start);
    return (struct found){0};
}

static void add_flows_on(struct inquiry *inquiry, struct lane *flows, const struct found *event,
                         struct links *links)
{
    SCOPED(scan)
    struct scan scan = scan_starting(inquiry, flows, event->span.start, event->span.end);
    const struct span *span;
    for (int seen = 0; seen < MAX_FLOW_ENDS && (span = scan_next(&scan)); seen++) {
        struct found holder = holder_of(inquiry, &(struct found){flows, *span});
        if (!found_same(&holder, event))
            continue;
        SCOPED(found_list) struct found_list ends = {0};
        find_keyed(inquiry, flows, LANE_FLOWS, KEY_LINK, span->link, &ends);
        VECTOR_EACH (end, &ends.all)
            if ((end->span.flags ^ span->flags) & EVENT_FLOW_END && !links->has_more)
                add(links, span->flags & EVENT_FLOW_END ? "flow_in" : "flow_out",
                    holder_of(inquiry, end));
    }
}

static void add_origins(const struct found_list *callers, struct links *links)
{
    if (callers->all.count)
        add(links, "launch", callers->all.items[0]);
    VECTOR_EACH (caller, &callers->all)
        if (found_is(caller, OPERATOR_KINDS))
            return add(links, "operator", *caller);
}

void links_of(struct inquiry *inquiry, const struct found *event, const struct found_list *callers,
              struct links *links)
{
    links->count = 0;
    links->has_more = false;
    if (found_is(event, LAUNCHED_KINDS))
        add_origins(callers, links);
    else if (is_backward(event))
        add(links, "forward", forward_of(inquiry, callers));
    else if (found_is(event, KIND_BIT(EVENT_OPERATOR)))
        add(links, "backward", backward_of(inquiry, event));
    EACH_SIBLING(lane, inquiry->timeline, event->lane)
    if (lane->type == LANE_FLOWS && lane->track == event->lane->track)
        add_flows_on(inquiry, lane, event, links);
    if (event->lane->type == LANE_THREAD && found_is(event, OPERATOR_KINDS | API_KINDS) &&
        has_streams(inquiry->timeline, event->lane))
        add_work_within(inquiry, event, links);
}
