#include "trace/trace.h"

#include <string.h>

#include "trace/cut.h"
#include "trace/rotated.h"

static int compare_chunks(const void *left, const void *right)
{
    const struct chunk_place *a = left, *b = right;
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->offset, b->offset);
}

static bool group_chunks_by_track(struct trace *trace)
{
    struct trace_storage *storage = trace->storage;
    storage->first_chunk = calloc(trace->tracks.count + 1, sizeof(*storage->first_chunk));
    if (!storage->first_chunk)
        return false;
    vector_sort(&storage->chunks, compare_chunks);
    VECTOR_EACH (chunk, &storage->chunks)
        storage->first_chunk[chunk->track + 1]++;
    for (size_t track = 0; track < trace->tracks.count; track++)
        storage->first_chunk[track + 1] += storage->first_chunk[track];
    return true;
}

bool trace_group_by_process(struct trace *trace)
{
    struct process_parts *parts = trace->parts.items;
    for (uint32_t i = 0; i < trace->tracks.count; i++)
        if (!vector_push(&parts[trace->tracks.items[i].process].tracks, i))
            return false;
    for (uint32_t i = 0; i < trace->devices.count; i++)
        if (!vector_push(&parts[trace->devices.items[i].process].devices, i))
            return false;
    for (uint32_t i = 0; i < trace->sources.count; i++)
        if (!vector_push(&parts[trace->sources.items[i].process].sources, i))
            return false;
    return true;
}

static bool add_parts(struct trace *trace)
{
    const struct trace_storage *storage = trace->storage;
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        uint32_t file = vector_count_up_to(&storage->files, first_process, id) - 1;
        if (!vector_push(&trace->parts, (struct process_parts){.file = file}))
            return false;
    }
    VECTOR_EACH (chunk, &storage->chunks)
        trace->parts.items[trace->tracks.items[chunk->track].process].kinds |= chunk->header.kinds;
    return trace_group_by_process(trace);
}

uint32_t stored_track(const struct trace *trace, uint32_t track)
{
    return trace->cut ? trace->cut->stored_tracks.items[track] : track;
}

struct trace *trace_new(void)
{
    SCOPED(trace) struct trace *trace = calloc(1, sizeof(*trace));
    if (!trace || !(trace->storage = calloc(1, sizeof(*trace->storage))))
        return NULL;
    trace->storage->adopted_fd = -1;
    if (!vector_push(&trace->symbols, (struct symbol){.name = "", .file = "", .build_id = ""}) ||
        !vector_push(&trace->frames, (struct stack_frame){0}) ||
        !vector_push(&trace->args, (struct arg_list){0}))
        return NULL;
    trace->complete = true;
    trace->lost_reason = "";
    return TAKE(trace);
}

struct error *trace_finish(struct trace *trace)
{
    map_free(&trace->storage->frame_ids);
    struct error *error = derived_open(trace);
    if (error)
        return error;
    if (!group_chunks_by_track(trace) || !add_parts(trace))
        return error_no_memory();
    trace->window = trace_find_window(trace);
    trace->origin = trace->window.start;
    return NULL;
}

static struct error *open_files(const char *const *paths, size_t count, bool is_outline,
                                struct trace **out)
{
    SCOPED(trace) struct trace *trace = trace_new();
    if (!trace)
        return error_no_memory();
    trace->storage->is_outline = is_outline;
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = trace_add_file(trace, paths[i]);
    if (!error && !trace_join_rotated(trace))
        return error_no_memory();
    if (error || (error = trace_align(trace)) || (error = trace_finish(trace)))
        return error;
    *out = TAKE(trace);
    return NULL;
}

struct error *trace_open(const char *const *paths, size_t count, struct trace **out)
{
    return open_files(paths, count, false, out);
}

struct error *trace_open_outline(const char *path, struct trace **out)
{
    return open_files(&path, 1, true, out);
}

void trace_adopt_fd(struct trace *trace, int fd)
{
    trace->storage->adopted_fd = fd;
}

const char *trace_keep_text(struct trace *trace, const char *text)
{
    SCOPED(memory) char *copy = strdup(text);
    return copy && vector_push(&trace->storage->blocks, copy) ? TAKE(copy) : NULL;
}

struct error *trace_note_repair(struct trace *trace, const char *file, const char *kind,
                                const char *description)
{
    struct trace_repair repair = {trace_keep_text(trace, file), kind,
                                  trace_keep_text(trace, description), 1, UNKNOWN};
    return repair.file && repair.description && vector_push(&trace->repairs, repair)
               ? NULL
               : error_no_memory();
}

struct error *trace_add_operand(struct trace *trace, const char *name)
{
    const char *copy = trace_keep_text(trace, name);
    return copy && vector_push(&trace->operands, copy) ? NULL : error_no_memory();
}

static void free_storage(struct trace_storage *storage)
{
    if (!storage)
        return;
    VECTOR_EACH (file, &storage->files) {
        free(file->path);
        scoped_fd(&file->held_fd);
        vector_free(&file->texts);
        vector_free(&file->symbols);
        vector_free(&file->frames);
    }
    vector_free(&storage->files);
    vector_free(&storage->origins);
    scoped_fd(&storage->adopted_fd);
    vector_free(&storage->chunks);
    free(storage->first_chunk);
    vector_free(&storage->derived_chunks);
    VECTOR_EACH (block, &storage->blocks)
        free(*block);
    vector_free(&storage->blocks);
    vector_free(&storage->texts);
    map_free(&storage->frame_ids);
    interner_free(&storage->text_ids);
    interner_free(&storage->symbol_ids);
    interner_free(&storage->device_ids);
    interner_free(&storage->source_ids);
    free(storage);
}

/** What a part borrows. */
static void free_shared(struct trace *trace)
{
    vector_free(&trace->symbols);
    vector_free(&trace->frames);
    vector_free(&trace->args);
    vector_free(&trace->repairs);
    vector_free(&trace->categories);
    vector_free(&trace->operands);
    free_storage(trace->storage);
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    if (trace->derived)
        trace->free_derived(trace);
    VECTOR_EACH (parts, &trace->parts) {
        vector_free(&parts->tracks);
        vector_free(&parts->devices);
        vector_free(&parts->sources);
    }
    vector_free(&trace->parts);
    vector_free(&trace->hosts);
    vector_free(&trace->anchors);
    vector_free(&trace->processes);
    vector_free(&trace->devices);
    vector_free(&trace->tracks);
    vector_free(&trace->sources);
    derived_close(trace->blobs);
    if (trace->cut)
        cut_free(trace->cut);
    else
        free_shared(trace);
    free(trace);
}

const struct arg *trace_arg(const struct trace *trace, uint32_t args, const char *key,
                            enum arg_type type)
{
    VECTOR_EACH (arg, &trace->args.items[args])
        if (arg->type == type && strcmp(arg->key, key) == 0)
            return arg;
    return NULL;
}

const char *trace_text_arg(const struct trace *trace, uint32_t args, const char *key)
{
    const struct arg *arg = trace_arg(trace, args, key, ARG_TEXT);
    return arg ? arg->text : NULL;
}

bool trace_recorded(const struct trace *trace, uint32_t process, const char *source, uint64_t kinds)
{
    const struct process_parts *parts = &trace->parts.items[process];
    VECTOR_EACH (id, &parts->sources) {
        const struct trace_source *known = &trace->sources.items[*id];
        if (known->status == SOURCE_RECORDED && strcmp(known->name, source) == 0)
            return true;
    }
    return parts->kinds & kinds;
}

uint64_t trace_dropped(const struct trace *trace)
{
    uint64_t dropped = trace->lost;
    VECTOR_EACH (source, &trace->sources)
        dropped += source->dropped;
    return dropped;
}
