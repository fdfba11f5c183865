#include "diagnose/flight/rank_list.h"

#include "trace/model.h"
#include "trace/part_request.h"

static const char *scan_number(const char *at, const char *end, int64_t *out)
{
    const char *start = at;
    int64_t number = 0;
    for (; at < end && *at >= '0' && *at <= '9' && number <= MAX_RANK; at++)
        number = number * 10 + (*at - '0');
    *out = number;
    return at > start && number <= MAX_RANK ? at : NULL;
}

// Not printf: a large job's dumps have a hundred million of these.
static void put_number(struct buffer *out, char before, int64_t number)
{
    char text[24], *at = text + sizeof(text);
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    if (before)
        *--at = before;
    buffer_append(out, at, text + sizeof(text) - at);
}

static void put_range(struct buffer *out, size_t list_start, struct rank_range range)
{
    put_number(out, out->size > list_start ? ',' : '\0', range.first);
    if (range.last > range.first)
        put_number(out, '-', range.last);
}

bool rank_list_shorten(const char *list, size_t size, struct buffer *out)
{
    bool is_bracketed = size >= 2 && list[0] == '[' && list[size - 1] == ']';
    const char *at = list + is_bracketed, *end = list + size - is_bracketed;
    size_t start = out->size;
    struct rank_range run = {UNKNOWN, UNKNOWN};
    while (at < end) {
        struct rank_range next;
        at = scan_number(at, end, &next.first);
        next.last = next.first;
        if (at && at < end && *at == '-')
            at = scan_number(at + 1, end, &next.last);
        if (!at || next.last < next.first || (at < end && *at++ != ',')) {
            out->size = start;
            return false;
        }
        while (at < end && *at == ' ')
            at++;
        if (run.first == UNKNOWN) {
            run = next;
        } else if (next.first == run.last + 1) {
            run.last = next.last;
        } else {
            put_range(out, start, run);
            run = next;
        }
    }
    if (run.first != UNKNOWN)
        put_range(out, start, run);
    return true;
}

int64_t rank_list_at(const char *list, int64_t place)
{
    for (struct rank_range range; place >= 0 && ranks_next(&list, &range);
         place -= range.last - range.first + 1)
        if (place <= range.last - range.first)
            return range.first + place;
    return UNKNOWN;
}

int64_t rank_list_count(const char *list)
{
    int64_t count = 0;
    for (struct rank_range range; ranks_next(&list, &range);)
        count += range.last - range.first + 1;
    return count;
}
