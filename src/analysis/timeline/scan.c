#include "analysis/timeline/scan.h"

// A graph launches thousands of kernels; a key that damage gave to millions is not followed.
#define MAX_KEYED (1 << 16)

void inquiry_expect(struct inquiry *inquiry, bool done)
{
    if (!done && !inquiry->failure)
        inquiry->failure = error_no_memory();
}

/** NULL after a failure. */
static struct loaded_block *acquire(struct inquiry *inquiry, struct lane *lane, size_t block)
{
    struct loaded_block *loaded = NULL;
    if (!inquiry->failure && inquiry->abandoned && *inquiry->abandoned)
        inquiry->failure = error_new(ERROR_FAILED, "nobody waits for the answer");
    if (!inquiry->failure)
        inquiry->failure = block_acquire(inquiry->timeline, lane, block, &loaded);
    return loaded;
}

struct scan scan_starting(struct inquiry *inquiry, struct lane *lane, int64_t from, int64_t to)
{
    size_t first = from > lane->end ? lane->blocks.count : block_at(lane, from);
    return (struct scan){inquiry, lane, from, to, .next_block = first};
}

struct scan scan_touching(struct inquiry *inquiry, struct lane *lane, int64_t from, int64_t to)
{
    struct scan scan = scan_starting(inquiry, lane, from, to);
    scan.with_earlier = true;
    return scan;
}

static bool may_have_name(const struct lane *lane, size_t block, const bool *names)
{
    VECTOR_EACH (entry, &lane->blocks.items[name_list_of(block)].names)
        if (names[entry->name])
            return true;
    return false;
}

bool scan_next_block(struct scan *scan)
{
    block_release(scan->inquiry->timeline, TAKE(scan->block));
    for (struct lane *lane = scan->lane; scan->next_block < lane->blocks.count;) {
        const struct block *block = &lane->blocks.items[scan->next_block++];
        if (block->start > scan->to)
            return false;
        if (scan->names && !may_have_name(lane, scan->next_block - 1, scan->names))
            continue;
        if (!(scan->block = acquire(scan->inquiry, lane, scan->next_block - 1)))
            return false;
        size_t end = vector_count_up_to(&scan->block->spans, start, scan->to);
        size_t first = vector_count_up_to(&scan->block->spans, start, scan->from - 1);
        first = scan->with_earlier ? 0 : MAX(first, scan->block->carried);
        scan->with_earlier = false;
        if (first < end) {
            scan->next = scan->block->spans.items + first;
            scan->end = scan->block->spans.items + end;
        }
        return true;
    }
    return false;
}

struct found find_last_in_row(struct inquiry *inquiry, struct lane *lane, uint32_t row,
                              int64_t time)
{
    struct found found = {0};
    for (size_t block = block_at(lane, time) + 1; block-- && !found.lane;) {
        if (row >= lane->blocks.items[block].rows)
            continue;
        struct loaded_block *loaded = acquire(inquiry, lane, block);
        if (!loaded)
            break;
        for (size_t at = vector_count_up_to(&loaded->spans, start, time); at-- && !found.lane;)
            if (loaded->spans.items[at].row == row)
                found = (struct found){lane, loaded->spans.items[at]};
        block_release(inquiry->timeline, loaded);
    }
    return found;
}

struct found find_first_in_row(struct inquiry *inquiry, struct lane *lane, uint32_t row,
                               int64_t time)
{
    for (size_t at = block_at(lane, time); at < lane->blocks.count; at++) {
        const struct block *block = &lane->blocks.items[at];
        if (row >= block->rows)
            continue;
        int64_t to = at + 1 < lane->blocks.count ? block[1].start - 1 : TIMELINE_LIMIT;
        SCOPED(scan) struct scan scan = scan_starting(inquiry, lane, MAX(time, block->start), to);
        for (const struct span *span; (span = scan_next(&scan));)
            if (span->row == row)
                return (struct found){lane, *span};
    }
    return (struct found){0};
}

struct found find_innermost(struct inquiry *inquiry, struct lane *lane, int64_t time)
{
    struct found found = {0};
    struct loaded_block *loaded = acquire(inquiry, lane, block_at(lane, time));
    if (!loaded)
        return found;
    const struct span *spans = loaded->spans.items;
    ssize_t at = (ssize_t)vector_count_up_to(&loaded->spans, start, time) - 1;
    while (at >= 0 && spans[at].end <= time && spans[at].start != time)
        at = spans[at].parent;
    if (at >= 0)
        found = (struct found){lane, spans[at]};
    block_release(inquiry->timeline, loaded);
    return found;
}

void find_callers(struct inquiry *inquiry, const struct found *of, struct found_list *list)
{
    SCOPED(scan)
    struct scan scan = scan_starting(inquiry, of->lane, of->span.start, of->span.start);
    const struct span *span;
    while ((span = scan_next(&scan)) && span->row != of->span.row)
        continue;
    for (; span; span = scan_parent(&scan, span))
        inquiry_expect(inquiry, vector_push(&list->all, (struct found){of->lane, *span}));
}

static void add_keyed(struct inquiry *inquiry, struct lane *lane, size_t block, enum key_type type,
                      uint64_t key, struct found_list *list)
{
    struct loaded_block *loaded = acquire(inquiry, lane, block);
    inquiry_expect(inquiry, loaded && block_index_keys(lane, loaded, type));
    if (loaded && !inquiry->failure) {
        size_t end = vector_count_up_to(&loaded->keys[type].sorted, key, key);
        size_t at = vector_count_up_to(&loaded->keys[type].sorted, key, key - 1);
        for (; at < end && list->all.count < MAX_KEYED; at++) {
            struct found found = {lane,
                                  loaded->spans.items[loaded->keys[type].sorted.items[at].span]};
            inquiry_expect(inquiry, vector_push(&list->all, found));
        }
    }
    block_release(inquiry->timeline, loaded);
}

void find_keyed(struct inquiry *inquiry, const struct lane *near, enum lane_type lanes,
                enum key_type type, uint64_t key, struct found_list *list)
{
    EACH_SIBLING(lane, inquiry->timeline, near)
    if (key && lane->type == lanes)
        VECTOR_EACH (block, &lane->blocks)
            if (block->keys[type].low <= key && key <= block->keys[type].high)
                add_keyed(inquiry, lane, block - lane->blocks.items, type, key, list);
}

int64_t self_time(struct inquiry *inquiry, const struct found *of)
{
    const struct span *own = &of->span;
    int64_t self = own->end - own->start, covered = own->start;
    if (of->lane->type != LANE_THREAD)
        return self;
    SCOPED(scan) struct scan scan = scan_starting(inquiry, of->lane, own->start, own->end - 1);
    for (const struct span *span; (span = scan_next(&scan));) {
        const struct span *parent = scan_parent(&scan, span);
        if (parent && parent->row == own->row && span_takes_self_time(span) &&
            span->end > covered) {
            self -= span->end - MAX(span->start, covered);
            covered = span->end;
        }
    }
    return self;
}

uint64_t count_earlier(struct inquiry *inquiry, struct lane *lane, const bool *names, int64_t time)
{
    uint64_t count = 0;
    size_t last = name_list_of(block_at(lane, time));
    for (size_t at = 0; at < last; at++)
        VECTOR_EACH (entry, &lane->blocks.items[at].names)
            count += names[entry->name] ? entry->count : 0;
    SCOPED(scan)
    struct scan scan = scan_starting(inquiry, lane, lane->blocks.items[last].start, time - 1);
    scan.names = names;
    for (const struct span *span; (span = scan_next(&scan));)
        count += names[span->name];
    return count;
}
