#include "trace/nodes.h"

#include "trace/storage.h"

struct error *trace_note_absent_node(struct trace *trace, const char *node, const char *reason)
{
    return trace_note_repair(trace, node, "missing node", reason);
}

static struct error *add_node(struct trace *trace, const struct node_file *file)
{
    size_t hosts = trace->hosts.count, repairs = trace->repairs.count;
    const char *name = trace_keep_text(trace, file->node);
    struct error *error = name ? trace_add_file(trace, file->path) : error_no_memory();
    if (error)
        return error;
    while (hosts < trace->hosts.count)
        trace->hosts.items[hosts++].name = name;
    while (repairs < trace->repairs.count)
        trace->repairs.items[repairs++].file = name;
    return vector_last(&trace->storage->files)->complete
               ? NULL
               : trace_note_repair(
                     trace, name, REPAIR_KIND_TRUNCATED,
                     "the node's trace is cut short, and read up to its last whole chunk");
}

static bool has_window(const struct trace_file *file)
{
    return file->window.start < file->window.end;
}

static void find_extents(struct trace_storage *storage)
{
    VECTOR_EACH (file, &storage->files)
        file->extent =
            has_window(file) ? file->window : (struct trace_window){INT64_MAX, INT64_MIN, ""};
    VECTOR_EACH (chunk, &storage->chunks) {
        struct trace_file *file = &storage->files.items[chunk->file];
        if (file->complete && has_window(file))
            continue;
        file->extent.start = MIN(file->extent.start, chunk_start(chunk));
        file->extent.end = MAX(file->extent.end, chunk_end(chunk));
    }
}

struct trace_node trace_node_of(const struct trace *trace, uint32_t process)
{
    const struct trace_storage *storage = trace->storage;
    struct trace_node node = {0, trace->processes.count, trace->window.start, trace->window.end};
    if (!storage->is_of_nodes || trace->cut)
        return node;
    const struct trace_file *file = &storage->files.items[trace->parts.items[process].file];
    bool is_empty = file->extent.start > file->extent.end;
    return (struct trace_node){file->first_process,
                               file == vector_last(&storage->files) ? node.end_process
                                                                    : file[1].first_process,
                               is_empty ? 0 : file->extent.start, is_empty ? 0 : file->extent.end};
}

struct error *trace_open_nodes(const struct node_file *files, size_t count, struct trace **out)
{
    SCOPED(trace) struct trace *trace = trace_new();
    if (!trace)
        return error_no_memory();
    trace->storage->is_of_nodes = true;
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = add_node(trace, &files[i]);
    if (error || (error = trace_align(trace)) || (error = trace_finish(trace)))
        return error;
    find_extents(trace->storage);
    *out = TAKE(trace);
    return NULL;
}

struct error *trace_verify(const struct trace *trace)
{
    SCOPED(chunk_reader) struct chunk_reader chunk = {0};
    SCOPED(fd) int fd = -1;
    const char *open_path = NULL;
    VECTOR_EACH (place, &trace->storage->chunks) {
        const char *path = trace->storage->files.items[place->file].path;
        struct error *error = NULL;
        if (path != open_path) {
            scoped_fd(&fd);
            error = trace_file_open(open_path = path, &fd);
        }
        error = error ?: read_indexed_chunk(&chunk, fd, path, place->offset, &place->header);
        if (error)
            return error;
    }
    return NULL;
}
