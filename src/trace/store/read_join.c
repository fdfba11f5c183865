#include "trace/store/read_join.h"

#include <string.h>
#include <xxhash.h>

#include "trace/part.h"
#include "trace/wall_time.h"

typedef VECTOR(uint32_t) id_list;

static uint64_t hash_of(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

static bool join_process(struct segment_join *join, const struct trace *trace,
                         struct trace_process process, id_list *ids)
{
    const struct trace_host *host = &trace->hosts.items[process.host];
    uint32_t host_id = intern(&join->host_ids, host->name, strlen(host->name), &(bool){0});
    if (!host_id || !PUT(&join->joined.hosts, host_id - 1, *host))
        return false;
    process.host = host_id - 1;
    uint64_t *latest = map_slot(&join->latest_by_pid, map_pair(process.host, process.pid));
    if (!latest)
        return false;
    if (!*latest || !process_began_at(trace, &join->joined.processes.items[*latest - 1],
                                      process_began(trace, &process)))
        *latest = join->joined.processes.count + 1;
    else if (process.rank == UNKNOWN)
        process.rank = join->joined.processes.items[*latest - 1].rank;
    return PUT(&join->joined.processes, *latest - 1, process) && vector_push(ids, *latest - 1);
}

static bool join_device(struct segment_join *join, struct trace_device device)
{
    uint64_t key = map_pair(device.process, device.id);
    uint32_t id = intern(&join->device_ids, &key, sizeof(key), &(bool){0});
    return id && PUT(&join->joined.devices, id - 1, device);
}

/** The latest status holds, but a source that has recorded remains a recorded one. */
static bool join_source(struct segment_join *join, struct trace_source source)
{
    uint64_t key[] = {source.process, hash_of(source.name)};
    bool added;
    uint32_t id = intern(&join->source_ids, key, sizeof(key), &added);
    if (id && !added) {
        const struct trace_source *earlier = &join->joined.sources.items[id - 1];
        source.dropped += earlier->dropped;
        if (earlier->status == SOURCE_RECORDED)
            source.status = SOURCE_RECORDED;
    }
    return id && PUT(&join->joined.sources, id - 1, source);
}

static bool join_track(struct segment_join *join, struct trace_track track, id_list *ids)
{
    // A thread may change its name.
    uint64_t key[] = {track.process, track.type, track.id, track.device,
                      track.type == TRACK_THREAD ? 0 : hash_of(track.name)};
    uint32_t id = intern(&join->track_ids, key, sizeof(key), &(bool){0});
    return id && PUT(&join->joined.tracks, id - 1, track) && vector_push(ids, id - 1);
}

static bool join_definitions(struct segment_join *join, struct trace *trace, id_list *tracks)
{
    SCOPED(vector) id_list processes = {0};
    VECTOR_EACH (process, &trace->processes)
        if (!join_process(join, trace, *process, &processes))
            return false;
    if (!processes.count)
        return true;
    VECTOR_EACH (device, &trace->devices) {
        device->process = processes.items[device->process];
        if (!join_device(join, *device))
            return false;
    }
    VECTOR_EACH (source, &trace->sources) {
        source->process = processes.items[source->process];
        if (!join_source(join, *source))
            return false;
    }
    VECTOR_EACH (track, &trace->tracks) {
        track->process = processes.items[track->process];
        if (!join_track(join, *track, tracks))
            return false;
    }
    return true;
}

static struct error *join_file(struct segment_join *join, struct trace *trace, size_t first_chunk)
{
    struct trace_storage *storage = trace->storage;
    struct trace_file *file = vector_last(&storage->files);
    if (!trace->anchors.count && storage->chunks.count > first_chunk)
        return error_new(ERROR_FORMAT, "'%s' does not say when it was recorded", file->path);
    SCOPED(vector) id_list tracks = {0};
    if (!join_definitions(join, trace, &tracks))
        return error_no_memory();
    int64_t shift;
    trace_wall_offset(trace, &shift);
    file->window = (struct trace_window){time_add(file->window.start, shift),
                                         time_add(file->window.end, shift), ""};
    for (size_t at = first_chunk; tracks.count && at < storage->chunks.count; at++) {
        struct chunk_place *chunk = &storage->chunks.items[at];
        chunk->track = tracks.items[chunk->track];
        chunk->shift = shift;
    }
    return NULL;
}

/** Each segment is parsed into empty lists, so that a damaged one leaves nothing in them. */
static void forget_definitions(struct trace *trace)
{
    trace->hosts.count = trace->anchors.count = trace->processes.count = 0;
    trace->devices.count = trace->tracks.count = trace->sources.count = 0;
    trace->storage->derived_chunks.count = 0;
    interner_free(&trace->storage->device_ids);
    interner_free(&trace->storage->source_ids);
}

struct error *join_add(struct segment_join *join, struct trace *trace, const char *path)
{
    struct trace_storage *storage = trace->storage;
    size_t files = storage->files.count, chunks = storage->chunks.count;
    uint64_t events = trace->events;
    struct error *error = trace_add_file(trace, path);
    bool is_added = storage->files.count > files;
    if (!error && is_added)
        error = join_file(join, trace, chunks);
    if (error && is_added) {
        vector_last(&storage->files)->window = (struct trace_window){.note = ""};
        storage->chunks.count = chunks;
        trace->events = events;
    }
    forget_definitions(trace);
    return error;
}

#define HAND_OVER(list)                                                                            \
    (vector_free(&trace->list), trace->list = join->joined.list, join->joined.list.items = NULL)

struct error *join_finish(struct segment_join *join, struct trace *trace)
{
    HAND_OVER(hosts);
    HAND_OVER(processes);
    HAND_OVER(devices);
    HAND_OVER(tracks);
    HAND_OVER(sources);
    for (uint32_t host = 0; host < trace->hosts.count; host++)
        if (!vector_push(&trace->anchors, (struct trace_anchor){host, 0, 0}))
            return error_no_memory();
    struct error *error = trace_finish(trace);
    VECTOR_EACH (parts, &trace->parts)
        parts->file = 0;
    VECTOR_EACH (anchor, &trace->anchors)
        anchor->time = anchor->wall_time = trace->origin;
    return error;
}

void scoped_segment_join(struct segment_join *join)
{
    vector_free(&join->joined.hosts);
    vector_free(&join->joined.processes);
    vector_free(&join->joined.devices);
    vector_free(&join->joined.tracks);
    vector_free(&join->joined.sources);
    interner_free(&join->host_ids);
    interner_free(&join->device_ids);
    interner_free(&join->track_ids);
    interner_free(&join->source_ids);
    map_free(&join->latest_by_pid);
}
