// Times are stored as the gaps between successive starts and ends, in the order in which a call
// stack meets them. These are far smaller than durations, which repeat their children's.
#include "trace/event_codec.h"

#include <string.h>

#include "trace/times.h"

// A gap's low bits are noise; apart from them, its high bits compress well.
#define LOW_BITS 7
#define LOW_MASK ((1 << LOW_BITS) - 1)
#define RADIX_BITS 8
#define RADIX (1 << RADIX_BITS)

struct sort_key {
    uint64_t start; // from the chunk's
    const struct event *event;
};

static int compare_keys(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    return event_order(a->event, b->event, COMPARE(a->event, b->event));
}

/** A radix sort, several times as fast as qsort here. Returns the array that holds the result. */
static struct sort_key *sort_keys(struct sort_key *keys, struct sort_key *spare, uint32_t count,
                                  uint64_t range)
{
    for (int shift = 0; shift < 64 && range >> shift; shift += RADIX_BITS) {
        uint32_t places[RADIX + 1] = {0};
        for (uint32_t i = 0; i < count; i++)
            places[(keys[i].start >> shift) % RADIX + 1]++;
        for (int digit = 1; digit < RADIX; digit++)
            places[digit] += places[digit - 1];
        for (uint32_t i = 0; i < count; i++)
            spare[places[(keys[i].start >> shift) % RADIX]++] = keys[i];
        struct sort_key *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    for (uint32_t first = 0, next = 1; first < count; first = next++) {
        while (next < count && keys[next].start == keys[first].start)
            next++;
        if (next - first > 1)
            qsort(keys + first, next - first, sizeof(*keys), compare_keys);
    }
    return keys;
}

// Values and links are mostly 0 or near the last that was not. Code 0 stands for 0; the differences
// follow, less the one that would give 0.
static uint64_t encode_sparse(uint64_t value, uint64_t *last)
{
    if (!value)
        return 0;
    uint64_t code = zigzag(value - *last), code_of_zero = zigzag(-*last);
    *last = value;
    return code + (code < code_of_zero);
}

static uint64_t decode_sparse(uint64_t code, uint64_t *last)
{
    if (!code)
        return 0;
    return *last += unzigzag(code - (code <= zigzag(-*last)));
}

static inline void put(uint8_t **columns, enum event_column column, uint64_t value)
{
    columns[column] = varint_put(columns[column], value);
}

static inline void put_time(uint8_t **columns, enum event_column low, int64_t time, int64_t *clock)
{
    int64_t gap = time - *clock;
    put(columns, low, gap & LOW_MASK);
    put(columns, low + 1, zigzag(gap >> LOW_BITS));
    *clock = time;
}

static void fill_columns(uint8_t **columns, const struct sort_key *keys, uint32_t count,
                         int64_t *open_ends)
{
    int64_t clock = keys[0].event->start;
    uint64_t last_value = 0, last_link = 0;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct event *event = keys[i].event;
        uint32_t closed = 0;
        for (; depth && open_ends[depth - 1] <= event->start; closed++)
            put_time(columns, COLUMN_END_LOW, open_ends[--depth], &clock);
        open_ends[depth++] = event_end(event);
        put(columns, COLUMN_CLOSED, closed);
        put_time(columns, COLUMN_START_LOW, event->start, &clock);
        put(columns, COLUMN_KIND, event->kind);
        put(columns, COLUMN_FLAGS, event->flags);
        put(columns, COLUMN_SYMBOL, event->symbol);
        put(columns, COLUMN_SITE, event->site);
        put(columns, COLUMN_STACK, event->stack);
        put(columns, COLUMN_ARGS, event->args);
        put(columns, COLUMN_VALUE, encode_sparse(event->value, &last_value));
        put(columns, COLUMN_LINK, encode_sparse(event->link, &last_link));
    }
    while (depth)
        put_time(columns, COLUMN_END_LOW, open_ends[--depth], &clock);
}

static struct chunk_header describe(const struct event *events, uint32_t count)
{
    struct chunk_header header = {.type = CHUNK_EVENTS,
                                  .track = events[0].track,
                                  .count = count,
                                  .start = INT64_MAX,
                                  .end = INT64_MIN};
    for (uint32_t i = 0; i < count; i++) {
        header.kinds |= KIND_BIT(events[i].kind);
        header.start = MIN(header.start, events[i].start);
        header.end = MAX(header.end, event_end(&events[i]));
    }
    return header;
}

static bool all_zero(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

bool events_encode(struct event_codec *codec, const struct event *events, uint32_t count,
                   struct chunk_builder *chunk)
{
    struct sort_key *keys =
        (void *)buffer_room(&codec->scratch, count * (2 * sizeof(*keys) + sizeof(int64_t)));
    if (!keys)
        return false;
    uint8_t *columns[EVENT_COLUMN_COUNT];
    for (int i = 0; i < EVENT_COLUMN_COUNT; i++)
        if (!(columns[i] = buffer_room(&codec->columns[i], count * VARINT_MAX_SIZE)))
            return false;

    struct chunk_header header = describe(events, count);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = (struct sort_key){events[i].start - header.start, &events[i]};
    fill_columns(columns, sort_keys(keys, keys + count, count, header.end - header.start), count,
                 (int64_t *)(keys + 2 * count));

    chunk_begin(chunk, header);
    for (int i = 0; i < EVENT_COLUMN_COUNT; i++) {
        const uint8_t *data = codec->columns[i].data;
        if (!all_zero(data, columns[i] - data))
            chunk_add_column(chunk, i, data, columns[i] - data);
    }
    return true;
}

// Columns are expanded a batch at a time: tight loops, over numbers that stay in the cache.
#define BATCH 256

struct batch {
    struct scanner columns[EVENT_COLUMN_COUNT];
    uint64_t numbers[EVENT_COLUMN_COUNT][BATCH]; // stay 0 for an absent column
};

/** Returns the numbers' bits, combined. */
static uint64_t expand(struct batch *batch, enum event_column id, uint32_t count)
{
    struct scanner *column = &batch->columns[id];
    uint64_t *numbers = batch->numbers[id], bits = 0;
    if (!column->next)
        return 0;
    const uint8_t *next = column->next, *end = next + column->left;
    for (uint32_t i = 0; i < count;) {
        uint64_t word = 0x80;
        if (end - next >= 8 && count - i >= 8)
            memcpy(&word, next, sizeof(word));
        if (!(word & 0x8080808080808080)) {
#pragma GCC unroll 8
            for (int byte = 0; byte < 8; byte++)
                numbers[i + byte] = next[byte];
            i += 8;
            next += 8;
            continue;
        }
        // Nearly all others take one byte or two, in no order that a branch could predict.
        for (uint32_t stop = MIN(i + 8, count); i < stop; i++) {
            if (end - next >= 2 && !(next[0] & next[1] & 0x80)) {
                uint32_t is_long = next[0] >> 7;
                numbers[i] = (next[0] & 0x7f) | ((uint32_t)next[1] << 7 & -is_long);
                next += 1 + is_long;
                continue;
            }
            struct scanner rest = {.next = next, .left = end - next};
            bits |= numbers[i] = scan_varint(&rest);
            column->failed |= rest.failed;
            next = rest.next;
        }
    }
    column->next = next;
    column->left = end - next;
    return bits;
}

/** The spans that have begun and not ended, and the clock that their ends advance. */
struct open_spans {
    struct event **stack;
    uint32_t depth;
    uint32_t next_end, ends_left; // in the batch, and not yet expanded
    uint64_t clock;
};

static inline int64_t tick(uint64_t *clock, const struct batch *batch, enum event_column low,
                           uint32_t at)
{
    *clock +=
        batch->numbers[low][at] + ((uint64_t)unzigzag(batch->numbers[low + 1][at]) << LOW_BITS);
    return (int64_t)*clock;
}

static inline bool close_events(struct open_spans *open, uint64_t count, struct batch *batch,
                                const struct chunk_header *header)
{
    if (count > open->depth)
        return false;
    for (; count; count--) {
        if (open->next_end == BATCH) {
            uint32_t taken = MIN(open->ends_left, BATCH);
            expand(batch, COLUMN_END_LOW, taken);
            expand(batch, COLUMN_END_HIGH, taken);
            open->ends_left -= taken;
            open->next_end = 0;
        }
        struct event *event = open->stack[--open->depth];
        int64_t end = tick(&open->clock, batch, COLUMN_END_LOW, open->next_end++);
        if (end < event->start || end > header->end)
            return false;
        event->duration = end - event->start;
    }
    return true;
}

/** All but the ends, which come in another order. False if an id has over 32 bits. */
static bool expand_batch(struct batch *batch, uint32_t count)
{
    uint64_t id_bits = 0;
    for (int id = 0; id < EVENT_COLUMN_COUNT; id++) {
        uint64_t bits =
            id == COLUMN_END_LOW || id == COLUMN_END_HIGH ? 0 : expand(batch, id, count);
        id_bits |= id >= COLUMN_SYMBOL && id <= COLUMN_ARGS ? bits : 0;
    }
    return id_bits <= UINT32_MAX;
}

static bool read_columns(struct batch *batch, const struct chunk_header *header,
                         struct event *events, struct event **stack)
{
    struct open_spans open = {
        .stack = stack, .next_end = BATCH, .ends_left = header->count, .clock = header->start};
    uint64_t last_value = 0, last_link = 0;
    int64_t earliest = header->start;
    for (uint32_t i = 0; i < header->count; i++) {
        uint32_t at = i % BATCH;
        if ((!at && !expand_batch(batch, MIN(header->count - i, BATCH))) ||
            !close_events(&open, batch->numbers[COLUMN_CLOSED][at], batch, header))
            return false;
        int64_t start = tick(&open.clock, batch, COLUMN_START_LOW, at);
        uint64_t kind = batch->numbers[COLUMN_KIND][at];
        if (start < earliest || kind >= 64 || !(header->kinds & KIND_BIT(kind)))
            return false;
        struct event *event = open.stack[open.depth++] = &events[i];
        event->start = earliest = start;
        event->kind = kind;
        event->track = header->track;
        event->flags = batch->numbers[COLUMN_FLAGS][at];
        event->symbol = batch->numbers[COLUMN_SYMBOL][at];
        event->site = batch->numbers[COLUMN_SITE][at];
        event->stack = batch->numbers[COLUMN_STACK][at];
        event->args = batch->numbers[COLUMN_ARGS][at];
        event->value = decode_sparse(batch->numbers[COLUMN_VALUE][at], &last_value);
        event->link = decode_sparse(batch->numbers[COLUMN_LINK][at], &last_link);
    }
    if (!close_events(&open, open.depth, batch, header))
        return false;
    for (int i = 0; i < EVENT_COLUMN_COUNT; i++)
        if (batch->columns[i].failed || batch->columns[i].left)
            return false;
    return true;
}

struct error *events_decode(struct event_codec *codec, struct chunk_reader *chunk,
                            struct event *events)
{
    struct batch batch = {0};
    for (int i = 0; i < EVENT_COLUMN_COUNT; i++) {
        struct buffer *column = &codec->columns[i];
        struct error *error = chunk_column(chunk, i, column);
        if (error)
            return error;
        if (column->size)
            batch.columns[i] = (struct scanner){.next = column->data, .left = column->size};
    }
    struct event **open = (void *)buffer_room(&codec->scratch, chunk->header.count * sizeof(*open));
    if (!open)
        return error_no_memory();
    return read_columns(&batch, &chunk->header, events, open) ? NULL : chunk_damaged(chunk);
}

void event_codec_free(struct event_codec *codec)
{
    for (int i = 0; i < EVENT_COLUMN_COUNT; i++)
        buffer_free(&codec->columns[i]);
    buffer_free(&codec->scratch);
}
