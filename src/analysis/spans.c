#include "analysis/spans.h"

void spans_add(struct spans *set, int64_t start, int64_t end)
{
    if (end <= start)
        return;
    if (set->list.count && start <= vector_last(&set->list)->end)
        vector_last(&set->list)->end = MAX(vector_last(&set->list)->end, end);
    else
        set->failed |= !vector_push(&set->list, (struct span){start, end});
}

size_t spans_after(const struct spans *set, int64_t time)
{
    return vector_count_up_to(&set->list, end, time);
}

int64_t spans_within(const struct spans *set, struct span window)
{
    const struct span *spans = set->list.items;
    int64_t length = 0;
    for (size_t i = spans_after(set, window.start);
         i < set->list.count && spans[i].start < window.end; i++)
        length += MIN(spans[i].end, window.end) - MAX(spans[i].start, window.start);
    return length;
}

int64_t spans_length(const struct spans *set)
{
    return spans_within(set, (struct span){-TIME_LIMIT, TIME_LIMIT});
}

static void replace(struct spans *set, struct spans result, const struct spans *other)
{
    result.failed |= set->failed || other->failed;
    vector_free(&set->list);
    *set = result;
}

void spans_unite(struct spans *set, const struct spans *other)
{
    struct spans result = {0};
    size_t next = 0;
    VECTOR_EACH (span, &set->list) {
        for (; next < other->list.count && other->list.items[next].start < span->start; next++)
            spans_add(&result, other->list.items[next].start, other->list.items[next].end);
        spans_add(&result, span->start, span->end);
    }
    for (; next < other->list.count; next++)
        spans_add(&result, other->list.items[next].start, other->list.items[next].end);
    replace(set, result, other);
}

/** Keeps the parts of `set` that are inside `other`, or those outside it. */
static void cut(struct spans *set, const struct spans *other, bool keeps_inside)
{
    const struct span *knives = other->list.items;
    struct spans result = {0};
    size_t first = 0;
    VECTOR_EACH (span, &set->list) {
        while (first < other->list.count && knives[first].end <= span->start)
            first++;
        int64_t reach = span->start;
        for (size_t i = first; i < other->list.count && knives[i].start < span->end; i++) {
            if (keeps_inside)
                spans_add(&result, MAX(reach, knives[i].start), MIN(span->end, knives[i].end));
            else
                spans_add(&result, reach, knives[i].start);
            reach = knives[i].end;
        }
        if (!keeps_inside)
            spans_add(&result, reach, span->end);
    }
    replace(set, result, other);
}

void spans_intersect(struct spans *set, const struct spans *other)
{
    cut(set, other, true);
}

void spans_subtract(struct spans *set, const struct spans *other)
{
    set->failed |= other->failed;
    if (other->list.count)
        cut(set, other, false);
}
