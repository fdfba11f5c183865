// The directory: every lane's names, blocks and pages, as varints.
#include "analysis/timeline/stored.h"

#define PART_SIZE (DERIVED_MAX_SIZE / 2)

static void encode_block(const struct block *block, struct buffer *out)
{
    buffer_varint(out, zigzag(block->start));
    buffer_varint(out, block->rows);
    buffer_real(out, block->reading);
    for (int type = 0; type < KEY_TYPE_COUNT; type++) {
        buffer_varint(out, block->keys[type].low);
        buffer_varint(out, block->keys[type].high);
    }
    buffer_varint(out, block->carried.count);
    VECTOR_EACH (span, &block->carried) {
        buffer_varint(out, zigzag(span->start));
        buffer_varint(out, zigzag(span->end));
        buffer_varint(out, span->row);
    }
    buffer_varint(out, block->names.count);
    VECTOR_EACH (entry, &block->names) {
        buffer_varint(out, entry->name - (entry > block->names.items ? entry[-1].name : 0));
        buffer_varint(out, entry->count);
    }
}

static void encode_lane(const struct lane *lane, struct buffer *out)
{
    uint64_t fields[] = {lane->type,   lane->track,    lane->series,     lane->rows,
                         lane->events, lane->too_deep, zigzag(lane->end)};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_varint(out, fields[i]);
    buffer_real(out, lane->low);
    buffer_real(out, lane->high);
    buffer_varint(out, lane->names.count);
    VECTOR_EACH (name, &lane->names) {
        buffer_varint(out, name->kind);
        buffer_varint(out, name->id);
        buffer_varint(out, name->count);
    }
    buffer_varint(out, lane->blocks.count);
    VECTOR_EACH (block, &lane->blocks)
        encode_block(block, out);
    buffer_varint(out, lane->levels.count);
    VECTOR_EACH (level, &lane->levels) {
        buffer_varint(out, level->bits);
        buffer_varint(out, level->pages.count);
        VECTOR_EACH (page, &level->pages) {
            buffer_varint(out, zigzag(page->start));
            buffer_varint(out, zigzag(page->end));
            buffer_varint(out, page->blob);
        }
    }
}

static void directory_encode(const struct lanes *lanes, struct buffer *out)
{
    buffer_varint(out, lanes->all.count);
    VECTOR_EACH (lane, &lanes->all)
        encode_lane(lane, out);
}

/** Adds a zeroed `item` to the vector as often as the scanner says, while it has not failed. */
#define SCAN_EACH(item, vector, in)                                                                \
    for (uint64_t item##_left = scan_varint(in); item##_left && !(in)->failed; item##_left--)      \
        for (__typeof__((vector)->items) item = NULL;                                              \
             !item && !((in)->failed = !vector_push(vector, (__typeof__(*item)){0})) &&            \
             (item = vector_last(vector));)

static int64_t scan_time(struct scanner *in)
{
    return unzigzag(scan_at_most(in, zigzag(TIMELINE_LIMIT)));
}

static void decode_block(struct scanner *in, const struct lane *lane, struct block *block)
{
    block->start = scan_time(in);
    in->failed |= block > lane->blocks.items && block->start <= block[-1].start;
    block->rows = scan_at_most(in, lane->rows);
    block->reading = scan_real(in);
    for (int type = 0; type < KEY_TYPE_COUNT; type++) {
        block->keys[type].low = scan_varint(in);
        block->keys[type].high = scan_varint(in);
    }
    SCAN_EACH(span, &block->carried, in)
    {
        span->start = scan_time(in);
        span->end = scan_time(in);
        span->row = scan_at_most(in, lane->rows - 1);
    }
    uint32_t name = 0;
    SCAN_EACH(entry, &block->names, in)
    {
        entry->name = name += scan_at_most(in, lane->names.count - 1 - name);
        entry->count = scan_at_most(in, UINT32_MAX);
    }
}

static void decode_levels(struct scanner *in, struct lane *lane)
{
    SCAN_EACH(level, &lane->levels, in)
    {
        level->bits = scan_at_most(in, TILE_MAX_LEVEL);
        in->failed |= level > lane->levels.items && level->bits <= level[-1].bits;
        SCAN_EACH(page, &level->pages, in)
        {
            page->start = scan_time(in);
            page->end = scan_time(in);
            page->blob = scan_varint(in);
            // Or a small file could have one page read a million times for a tile.
            in->failed |= page > level->pages.items && page->blob <= page[-1].blob;
        }
    }
}

static void decode_lane(struct scanner *in, struct lane *lane)
{
    const struct trace *trace = lane->trace;
    lane->type = scan_at_most(in, LANE_TYPE_COUNT - 1);
    lane->track = scan_at_most(in, UINT32_MAX);
    lane->series =
        scan_at_most(in, lane->type == LANE_COUNTER ? trace->symbols.count - 1 : INT32_MAX);
    lane->rows = scan_at_most(in, lane_is_counter(lane) ? 1 : MAX_ROWS);
    lane->events = scan_at_most(in, UINT64_C(1) << 40);
    lane->too_deep = scan_at_most(in, UINT64_C(1) << 40);
    lane->end = scan_time(in);
    lane->low = scan_real(in);
    lane->high = scan_real(in);
    SCAN_EACH(name, &lane->names, in)
    {
        name->kind = scan_at_most(in, EVENT_KIND_COUNT - 1);
        name->id =
            scan_at_most(in, name->kind == EVENT_STEP ? UINT64_MAX : trace->symbols.count - 1);
        name->count = scan_at_most(in, lane->events);
    }
    in->failed |= lane->track >= trace->tracks.count || !lane->rows || !lane->names.count;
    SCAN_EACH(block, &lane->blocks, in)
    decode_block(in, lane, block);
    decode_levels(in, lane);
    in->failed = in->failed || !lane->blocks.count || !lane_index_names(lane);
}

bool directory_decode(const struct trace *trace, struct scanner bytes, struct lanes *lanes)
{
    SCAN_EACH(lane, &lanes->all, &bytes)
    {
        lane->trace = trace;
        decode_lane(&bytes, lane);
    }
    if (bytes.failed || bytes.left)
        lanes_free(lanes);
    return !bytes.failed && !bytes.left;
}

// The first part that is not full is the last.
struct error *directory_put(const struct trace *trace, const struct lanes *lanes)
{
    SCOPED(buffer) struct buffer bytes = {0};
    directory_encode(lanes, &bytes);
    struct error *error = bytes.failed ? error_no_memory() : NULL;
    for (size_t at = 0; at <= bytes.size && !error; at += PART_SIZE)
        error = derived_put(trace, directory_key(at / PART_SIZE), bytes.data + at,
                            MIN(bytes.size - at, PART_SIZE));
    return error;
}

struct error *directory_get(const struct trace *trace, struct lanes *lanes, bool *found)
{
    SCOPED(buffer) struct buffer bytes = {0};
    SCOPED(buffer) struct buffer part = {0};
    do {
        struct error *error =
            derived_get(trace, directory_key(bytes.size / PART_SIZE), &part, found);
        if (error || !*found)
            return error;
        buffer_append(&bytes, part.data, part.size);
    } while (part.size == PART_SIZE && !bytes.failed);
    if (bytes.failed)
        return error_no_memory();
    *found = directory_decode(trace, (struct scanner){bytes.data, bytes.size, false}, lanes);
    return NULL;
}
