#include "trace/rotated.h"

#include <xxhash.h>

#include "trace/storage.h"

typedef VECTOR(uint32_t) id_list;

/** For each item, first the earliest that it is one with, and after compacting its new id. */
struct joining {
    struct trace *trace;
    id_list hosts, processes, tracks;
    struct interner track_keys;
};

static void scoped_joining(struct joining *joining)
{
    vector_free(&joining->hosts);
    vector_free(&joining->processes);
    vector_free(&joining->tracks);
    interner_free(&joining->track_keys);
}

static bool number(id_list *ids, size_t count)
{
    ids->items = calloc(count + 1, sizeof(*ids->items));
    for (; ids->items && ids->count < count; ids->count++)
        ids->items[ids->count] = ids->count;
    return ids->items;
}

static uint32_t earliest(const id_list *ids, uint32_t id)
{
    while (ids->items[id] != id)
        id = ids->items[id];
    return id;
}

static void unite(id_list *ids, uint32_t one, uint32_t other)
{
    uint32_t a = earliest(ids, one), b = earliest(ids, other);
    ids->items[one] = ids->items[other] = ids->items[MAX(a, b)] = MIN(a, b);
}

static uint64_t hash_of(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static struct trace_window window_of(const struct trace *trace, uint32_t process)
{
    const struct trace_storage *storage = trace->storage;
    return storage->files.items[vector_count_up_to(&storage->files, first_process, process) - 1]
        .window;
}

static bool find_continued(struct joining *joining)
{
    struct trace *trace = joining->trace;
    const struct trace_process *all = trace->processes.items;
    SCOPED(map) struct map by_end = {0};
    if (!number(&joining->hosts, trace->hosts.count) ||
        !number(&joining->processes, trace->processes.count))
        return false;
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const char *key = trace_text_arg(trace, all[id].args, ROTATION_KEY);
        struct trace_window window = window_of(trace, id);
        if (key && window.start < window.end && !map_put(&by_end, hash_of(key, window.end), id))
            return false;
    }
    for (uint32_t id = 0; by_end.count && id < trace->processes.count; id++) {
        const char *key = trace_text_arg(trace, all[id].args, ROTATION_KEY);
        const uint64_t *before =
            key ? map_find(&by_end, hash_of(key, window_of(trace, id).start)) : NULL;
        if (!before)
            continue;
        trace->storage->is_joined = true;
        unite(&joining->processes, id, *before);
        unite(&joining->hosts, all[id].host, all[*before].host);
    }
    return true;
}

/** Keeps the earliest of each group in its place, with the contents of the last. */
#define COMPACT(list, ids)                                                                         \
    do {                                                                                           \
        uint32_t kept = 0;                                                                         \
        for (uint32_t id = 0; id < (list)->count; id++) {                                          \
            (ids)->items[id] = (ids)->items[id] == id ? kept++ : (ids)->items[(ids)->items[id]];   \
            (list)->items[(ids)->items[id]] = (list)->items[id];                                   \
        }                                                                                          \
        (list)->count = kept;                                                                      \
    } while (0)

/** Numbers a key from 0 by its first coming, or gives UINT32_MAX when out of memory. */
static uint32_t place_of(struct interner *keys, const uint64_t *key, size_t count, bool *is_new)
{
    return intern(keys, key, count * sizeof(*key), is_new) - 1;
}

static bool join_tracks(struct joining *joining)
{
    struct trace *trace = joining->trace;
    if (!number(&joining->tracks, trace->tracks.count))
        return false;
    for (uint32_t old = 0; old < trace->tracks.count; old++) {
        struct trace_track own = trace->tracks.items[old];
        own.process = joining->processes.items[own.process];
        bool is_rotated =
            trace_text_arg(trace, trace->processes.items[own.process].args, ROTATION_KEY);
        uint64_t key[] = {own.process, own.type, own.id, own.device,
                          is_rotated ? hash_of(own.name, 0) : old};
        uint32_t id = place_of(&joining->track_keys, key, COUNT_OF(key), &(bool){0});
        if (id == UINT32_MAX)
            return false;
        joining->tracks.items[old] = id;
        trace->tracks.items[id] = own;
    }
    trace->tracks.count = interner_count(&joining->track_keys);
    VECTOR_EACH (chunk, &trace->storage->chunks)
        chunk->track = joining->tracks.items[chunk->track];
    return true;
}

static bool join_devices(struct trace *trace, const id_list *processes)
{
    struct interner *keys = &trace->storage->device_ids;
    interner_free(keys);
    VECTOR_EACH (device, &trace->devices) {
        device->process = processes->items[device->process];
        uint32_t id = place_of(keys, (uint64_t[]){device->process, device->id}, 2, &(bool){0});
        if (id == UINT32_MAX)
            return false;
        trace->devices.items[id] = *device;
    }
    trace->devices.count = interner_count(keys);
    return true;
}

static bool join_sources(struct trace *trace, const id_list *processes)
{
    struct interner *keys = &trace->storage->source_ids;
    interner_free(keys);
    VECTOR_EACH (source, &trace->sources) {
        source->process = processes->items[source->process];
        bool is_new;
        uint32_t id =
            place_of(keys, (uint64_t[]){source->process, hash_of(source->name, 0)}, 2, &is_new);
        if (id == UINT32_MAX)
            return false;
        struct trace_source *joined = &trace->sources.items[id];
        uint64_t dropped = source->dropped + (is_new ? 0 : joined->dropped);
        if (is_new || joined->status != SOURCE_RECORDED)
            *joined = *source;
        joined->dropped = dropped;
    }
    trace->sources.count = interner_count(keys);
    return true;
}

/** A file's first process becomes the first that no earlier file has. */
static void renumber_files(const struct joining *joining)
{
    uint32_t next = 0, kept = 0;
    VECTOR_EACH (file, &joining->trace->storage->files) {
        for (; next < file->first_process; next++)
            kept = MAX(kept, joining->processes.items[next] + 1);
        file->first_process = kept;
        file->first_host = file->first_host < joining->hosts.count
                               ? joining->hosts.items[file->first_host]
                               : joining->trace->hosts.count;
    }
}

bool trace_join_rotated(struct trace *trace)
{
    SCOPED(joining) struct joining joining = {.trace = trace};
    if (trace->storage->files.count < 2)
        return true;
    if (!find_continued(&joining))
        return false;
    if (!trace->storage->is_joined)
        return true;
    COMPACT(&trace->hosts, &joining.hosts);
    VECTOR_EACH (anchor, &trace->anchors)
        anchor->host = joining.hosts.items[anchor->host];
    VECTOR_EACH (process, &trace->processes)
        process->host = joining.hosts.items[process->host];
    COMPACT(&trace->processes, &joining.processes);
    renumber_files(&joining);
    return join_tracks(&joining) && join_devices(trace, &joining.processes) &&
           join_sources(trace, &joining.processes);
}
