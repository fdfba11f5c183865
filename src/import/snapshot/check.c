#include "import/formats.h"
#include "import/snapshot/convert.h"
#include "trace/times.h"

#define MAX_ENTRIES 20000000
#define MAX_BYTES (INT64_C(1) << 50)

static bool is_within(const struct pickle_value *value, int64_t limit)
{
    return pickle_is(value, PICKLE_INTEGER) && value->integer >= 0 && value->integer <= limit;
}

static bool is_absent_or_within(const struct pickle_value *value, int64_t limit)
{
    return !value || is_within(value, limit);
}

static const char *check_segment(const struct pickle_value *segment)
{
    const struct pickle_value *size = pickle_get(segment, "total_size");
    const struct pickle_value *blocks = pickle_get(segment, "blocks");
    if (!is_within(size, MAX_BYTES))
        return "has no valid 'total_size'";
    if (!pickle_is_integer(pickle_get(segment, "address")))
        return "has no valid 'address'";
    if (!is_absent_or_within(pickle_get(segment, "device"), MAX_DEVICES - 1))
        return "has no valid 'device'";
    if (!is_absent_or_within(pickle_get(segment, "allocated_size"), size->integer))
        return "has no valid 'allocated_size'";
    if (!pickle_is_sequence(blocks))
        return "has no list of 'blocks'";
    int64_t room = size->integer;
    for (size_t i = 0; i < blocks->count; i++) {
        const struct pickle_value *block_size = pickle_get(blocks->items[i], "size");
        if (!is_within(block_size, room))
            return "has a block with no 'size' that fits in it";
        if (!*pickle_text(pickle_get(blocks->items[i], "state")))
            return "has a block with no 'state'";
        room -= block_size->integer;
    }
    return NULL;
}

static void note_time(const struct pickle_value *entry, struct snapshot_outline *outline)
{
    const struct pickle_value *time = pickle_get(entry, "time_us");
    if (is_within(time, TIME_LIMIT / 1000))
        outline->last_time = MAX(time->integer * 1000, outline->last_time);
}

static const char *check_action(const struct pickle_value *entry, struct snapshot_outline *outline)
{
    const struct pickle_value *time = pickle_get(entry, "time_us");
    if (!*pickle_text(pickle_get(entry, "action")))
        return "has no 'action'";
    if (!is_absent_or_within(pickle_get(entry, "size"), INT64_MAX))
        return "has no valid 'size'";
    if (!is_absent_or_within(time, TIME_LIMIT / 1000))
        return "has no valid 'time_us'";
    outline->has_times |= time != NULL;
    note_time(entry, outline);
    return NULL;
}

static size_t count_entries(const struct snapshot_outline *outline)
{
    size_t count = pickle_length(outline->segments) + pickle_length(outline->annotations);
    for (size_t i = 0; i < pickle_length(outline->segments); i++)
        count += pickle_length(pickle_get(outline->segments->items[i], "blocks"));
    for (size_t i = 0; i < pickle_length(outline->histories); i++)
        count += pickle_length(outline->histories->items[i]);
    return count;
}

static struct error *check_histories(struct snapshot_outline *outline)
{
    if (pickle_length(outline->histories) > MAX_DEVICES)
        return error_new(ERROR_FORMAT, "it has more than %d devices", MAX_DEVICES);
    for (size_t device = 0; device < pickle_length(outline->histories); device++) {
        const struct pickle_value *history = outline->histories->items[device];
        if (!pickle_is_sequence(history))
            return error_new(ERROR_FORMAT, "the history of device %zu is no list", device);
        outline->longest_history = MAX(outline->longest_history, history->count);
        for (size_t i = 0; i < history->count; i++) {
            const char *fault = check_action(history->items[i], outline);
            if (fault)
                return error_new(ERROR_FORMAT, "entry %zu of device %zu %s", i, device, fault);
        }
    }
    return NULL;
}

struct error *snapshot_check(const struct pickle_value *root, struct snapshot_outline *outline)
{
    // torch.cuda.memory_snapshot() gives the segments alone.
    *outline = (struct snapshot_outline){
        .root = root,
        .segments = pickle_is(root, PICKLE_LIST) ? root : pickle_get(root, "segments"),
        .histories = pickle_get(root, "device_traces"),
        .annotations = pickle_get(root, "external_annotations"),
    };
    if (!pickle_is_sequence(outline->segments))
        return error_new(ERROR_FORMAT, "it has no list of 'segments'");
    if (count_entries(outline) > MAX_ENTRIES)
        return error_new(ERROR_FORMAT, "it has more than 20 million entries");
    for (size_t i = 0; i < outline->segments->count; i++) {
        const char *fault = check_segment(outline->segments->items[i]);
        if (fault)
            return error_new(ERROR_FORMAT, "segment %zu %s", i, fault);
    }
    for (size_t i = 0; i < pickle_length(outline->annotations); i++)
        note_time(outline->annotations->items[i], outline);
    return check_histories(outline);
}
