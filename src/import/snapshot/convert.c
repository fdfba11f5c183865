#include "base/words.h"
#include "import/snapshot/entries.h"
#include "trace/snapshot.h"
#include "trace/times.h"

static void write_history(struct converter *converter, int32_t device)
{
    const struct pickle_value *history = history_of(converter, device);
    size_t count = pickle_length(history);
    SCOPED(memory) int64_t *times = calloc(count + 1, sizeof(*times));
    converter->failed |= !times;
    if (!times)
        return;
    // Times never go back, so that the order survives a step of the wall clock.
    int64_t next = converter->target.time;
    for (size_t i = count; i--;) {
        int64_t time =
            entry_time(converter, history->items[i], next - converter->target.untimed_step);
        next = times[i] = MIN(time, next);
    }
    for (size_t i = 0; i < count; i++) {
        const struct pickle_value *entry = history->items[i];
        entry_write(converter, entry, pickle_get(entry, "action")->text,
                    WORDS("action", "addr", "size", "time_us"),
                    (struct event){
                        .start = times[i],
                        .track = entry_track(converter, device),
                        .link = pickle_integer(pickle_get(entry, "addr"), 0),
                        .value = pickle_integer(pickle_get(entry, "size"), 0),
                    });
    }
    allocations_write(converter, device, times);
}

static void write_segment(struct converter *converter, const struct pickle_value *segment)
{
    struct event event = {
        .start = converter->target.time,
        .track = entry_track(converter, segment_device(segment)),
        .link = pickle_get(segment, "address")->integer,
        .value = pickle_get(segment, "total_size")->integer,
    };
    entry_write(converter, segment, SNAPSHOT_SEGMENT,
                WORDS("device", "address", "total_size", "blocks"), event);
    const struct pickle_value *blocks = pickle_get(segment, "blocks");
    for (size_t i = 0; i < blocks->count; i++) {
        event.value = pickle_get(blocks->items[i], "size")->integer;
        entry_write(converter, blocks->items[i], SNAPSHOT_BLOCK,
                    WORDS("address", "size", "history"), event);
        event.link += event.value;
    }
}

static void write_header(struct converter *converter)
{
    const struct snapshot_outline *outline = converter->outline;
    struct event event = {.track = entry_track(converter, UNKNOWN)};
    const struct pickle_value *annotations = outline->annotations;
    for (size_t i = 0; i < pickle_length(annotations); i++) {
        event.start = entry_time(converter, annotations->items[i], converter->target.time);
        entry_write(converter, annotations->items[i], SNAPSHOT_ANNOTATION, WORDS("time_us"), event);
    }
    event.start = converter->target.time;
    event.value = outline->has_times;
    event.link = pickle_length(outline->histories);
    entry_write(converter, pickle_get(outline->root, "allocator_settings"), SNAPSHOT_SETTINGS,
                WORDS(NULL), event);
}

bool snapshot_write(const struct snapshot_outline *outline, struct snapshot_target target)
{
    SCOPED(converter) struct converter converter = {outline, .target = target};
    int32_t devices = pickle_length(outline->histories);
    for (size_t i = 0; i < outline->segments->count; i++)
        devices = MAX(devices, segment_device(outline->segments->items[i]) + 1);
    write_header(&converter);
    for (int32_t device = 0; device < devices; device++)
        write_history(&converter, device);
    for (size_t i = 0; i < outline->segments->count; i++)
        write_segment(&converter, outline->segments->items[i]);
    return !converter.failed;
}
