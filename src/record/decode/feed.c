#include "record/decode/feed.h"

#include <string.h>

#include "base/map.h"
#include "base/proc.h"
#include "base/vector.h"
#include "process/line_table.h"
#include "process/target.h"

// Far above real use, so that a job writing nonsense cannot make the recorder grow without end.
#define MAX_TRACKS 100000
#define MAX_CACHED_SYMBOLS 2000000
#define MAX_COPIED_BYTES (2 * WIRE_DICTIONARY_SIZE)
#define MAX_TIME (INT64_C(1) << 61)

#define UNKNOWN_NAME "(unknown)"

struct entry_copy {
    char *bytes;
    size_t size;
};

struct tracks {
    struct map ids;
    uint32_t last; // which those beyond the limit share
};

struct feed {
    struct feed_options options;
    uint64_t event_count, collective_count;
    VECTOR(struct entry_copy) entries;
    size_t copied_bytes;
    struct map entry_indexes;                   // by id
    struct map named_symbols, function_symbols; // by id
    struct map site_numbers;                    // by wire_site
    struct map site_symbols;                    // by site number and name
    struct tracks threads, streams;
    struct open_spans *open_spans;
};

struct feed *feed_create(const struct feed_options *options)
{
    struct feed *feed = calloc(1, sizeof(*feed));
    if (feed)
        feed->options = *options;
    return feed;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    VECTOR_EACH (entry, &feed->entries)
        free(entry->bytes);
    vector_free(&feed->entries);
    map_free(&feed->entry_indexes);
    map_free(&feed->named_symbols);
    map_free(&feed->function_symbols);
    map_free(&feed->site_numbers);
    map_free(&feed->site_symbols);
    map_free(&feed->threads.ids);
    map_free(&feed->streams.ids);
    free(feed);
}

struct trace_writer *feed_writer(struct feed *feed)
{
    return feed->options.writer;
}

struct open_spans **feed_open_spans(struct feed *feed)
{
    return &feed->open_spans;
}

pid_t feed_pid(const struct feed *feed)
{
    return feed->options.pid;
}

const struct file_rights *feed_rights(const struct feed *feed)
{
    return &feed->options.rights;
}

uint32_t feed_process(const struct feed *feed)
{
    return feed->options.process;
}

uint64_t feed_event_count(const struct feed *feed)
{
    return feed->event_count;
}

uint64_t feed_collective_count(const struct feed *feed)
{
    return feed->collective_count;
}

int64_t feed_time(const struct feed *feed, int64_t time)
{
    return MAX(0, MIN(MAX(0, MIN(time, MAX_TIME)) + feed->options.clock_offset, MAX_TIME));
}

void feed_event(struct feed *feed, const struct event *event)
{
    feed->event_count++;
    feed->collective_count += event->kind == EVENT_COLLECTIVE;
    trace_writer_event(feed->options.writer, event);
}

static bool copy_entry(struct feed *feed, uint32_t id)
{
    const size_t header = sizeof(struct wire_entry);
    if (!id || id % header || id > WIRE_DICTIONARY_SIZE - header)
        return false;
    const unsigned char *entry = feed->options.shared->dictionary + id;
    size_t size = *(const volatile uint32_t *)entry;
    if (size > WIRE_ENTRY_MAX_SIZE || size > WIRE_DICTIONARY_SIZE - id - header ||
        feed->copied_bytes + size + header > MAX_COPIED_BYTES)
        return false;

    SCOPED(memory) char *bytes = malloc(size + 1);
    if (!bytes || !vector_push(&feed->entries, (struct entry_copy){bytes, size}))
        return false;
    memcpy(bytes, entry + header, size);
    TAKE(bytes)[size] = '\0';
    feed->copied_bytes += size + header;
    return map_put(&feed->entry_indexes, id, feed->entries.count - 1);
}

const char *feed_entry(struct feed *feed, uint32_t id, size_t *size)
{
    if (!map_find(&feed->entry_indexes, id) && !copy_entry(feed, id))
        return NULL;
    const struct entry_copy *entry = &feed->entries.items[*map_find(&feed->entry_indexes, id)];
    *size = entry->size;
    return entry->bytes;
}

const char *feed_text(struct feed *feed, uint32_t id)
{
    size_t size;
    return feed_entry(feed, id, &size) ?: UNKNOWN_NAME;
}

/** The cache's slot for a key, 0 if it is new; NULL once the cache is full. */
static uint64_t *cached(struct map *cache, uint64_t key)
{
    return cache->count < MAX_CACHED_SYMBOLS ? map_slot(cache, key) : map_find(cache, key);
}

uint32_t feed_symbol(struct feed *feed, uint32_t id)
{
    uint64_t *known = cached(&feed->named_symbols, id);
    if (known && !*known)
        *known =
            trace_writer_symbol(feed_writer(feed), &(struct symbol){.name = feed_text(feed, id)});
    return known ? *known : 0;
}

/** At its first line if `offset` is NULL. */
static struct symbol describe_function(struct feed *feed, uint32_t id, const uint32_t *offset)
{
    size_t size;
    const struct wire_function *function = (const void *)feed_entry(feed, id, &size);
    if (!function || size < sizeof(*function))
        return (struct symbol){.name = UNKNOWN_NAME};
    return (struct symbol){
        .name = feed_text(feed, function->name),
        .file = feed_text(feed, function->file),
        .line = offset ? line_table_find(function->python_minor, function->line_table,
                                         size - sizeof(*function), function->first_line, *offset)
                       : (uint32_t)function->first_line,
    };
}

struct symbol feed_site(struct feed *feed, struct wire_site site)
{
    return describe_function(feed, site.function, &site.offset);
}

uint32_t feed_function_symbol(struct feed *feed, uint32_t id)
{
    uint64_t *known = cached(&feed->function_symbols, id);
    if (known && !*known) {
        struct symbol symbol = describe_function(feed, id, NULL);
        *known = trace_writer_symbol(feed_writer(feed), &symbol);
    }
    return known ? *known : 0;
}

uint32_t feed_site_symbol(struct feed *feed, struct wire_site site, uint32_t name)
{
    uint64_t *number =
        site.function ? cached(&feed->site_numbers, map_pair(site.function, site.offset)) : NULL;
    if (number && !*number)
        *number = feed->site_numbers.count;
    uint64_t *known = number ? cached(&feed->site_symbols, map_pair(*number, name)) : NULL;
    if (!known)
        return name ? feed_symbol(feed, name) : 0;
    if (!*known) {
        struct symbol symbol = feed_site(feed, site);
        if (name)
            symbol.name = feed_text(feed, name);
        *known = trace_writer_symbol(feed_writer(feed), &symbol);
    }
    return *known;
}

static uint32_t add_track(struct feed *feed, struct tracks *tracks, uint64_t key,
                          struct trace_track track)
{
    track.process = feed->options.process;
    uint64_t *slot = map_slot(&tracks->ids, key);
    if (slot)
        *slot = tracks->last = trace_writer_track(feed_writer(feed), &track);
    return tracks->last;
}

uint32_t feed_thread_track(struct feed *feed, uint32_t tid)
{
    const uint64_t *known = map_find(&feed->threads.ids, tid);
    if (known || feed->threads.ids.count >= MAX_TRACKS)
        return known ? *known : feed->threads.last;

    pid_t id = feed->options.own_pid_namespace ? target_thread_id(feed->options.pid, tid) : -1;
    if (id < 0)
        id = tid;
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/task/%d/status", feed->options.pid, id);
    char name[32];
    proc_name(status, name, sizeof(name));
    return add_track(
        feed, &feed->threads, tid,
        (struct trace_track){.type = TRACK_THREAD, .id = id, .device = UNKNOWN, .name = name});
}

uint32_t feed_stream_track(struct feed *feed, int32_t device, uint32_t stream)
{
    uint64_t key = map_pair(device, stream);
    const uint64_t *known = map_find(&feed->streams.ids, key);
    if (known || feed->streams.ids.count >= MAX_TRACKS)
        return known ? *known : feed->streams.last;

    // Waits on an event or a whole context belong to no stream.
    int64_t id = stream == UINT32_MAX ? UNKNOWN : (int64_t)stream;
    char name[32] = "waits";
    if (id != UNKNOWN)
        snprintf(name, sizeof(name), "stream %u", stream);
    return add_track(
        feed, &feed->streams, key,
        (struct trace_track){.type = TRACK_STREAM, .id = id, .device = device, .name = name});
}
