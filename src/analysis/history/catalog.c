#include "analysis/history/catalog.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/source_status.h"
#include "analysis/timeline/json.h"
#include "trace/storage.h"
#include "trace/store/read.h"

#define MOST_SUMMARY_BYTES (48 << 20)
#define OVERHANG (120 * SECOND) // of a segment's events, past the times that the names give it

static void forget_contents(struct history *history, struct listed_segment *segment)
{
    VECTOR_EACH (presence, &segment->presences) {
        history->summary_bytes -= presence->summary.size;
        buffer_free(&presence->summary);
        free(presence->description);
    }
    vector_free(&segment->presences);
    free(TAKE(segment->host));
    free(TAKE(segment->failure));
    segment->is_finished = false;
    segment->status = (struct stat){0};
}

struct error *history_open(const char *folder, struct history **out)
{
    SCOPED(segments) segment_list segments = {0};
    struct error *error = store_segments(folder, &segments);
    if (error)
        return error;
    SCOPED(memory) struct history *history = calloc(1, sizeof(*history));
    if (!history || !(history->folder = strdup(folder)))
        return error_no_memory();
    for (size_t size = strlen(folder); size > 1 && folder[size - 1] == '/'; size--)
        history->folder[size - 1] = '\0';
    pthread_mutex_init(&history->lock, NULL);
    *out = TAKE(history);
    return NULL;
}

void history_close(struct history *history)
{
    if (!history)
        return;
    VECTOR_EACH (segment, &history->segments)
        forget_contents(history, segment);
    vector_free(&history->segments);
    incidents_free(&history->incidents);
    pthread_mutex_destroy(&history->lock);
    free(history->folder);
    free(history);
}

const char *history_folder(const struct history *history)
{
    return history->folder;
}

/** NULL when out of memory. */
static char *describe(const struct trace *trace, uint32_t id)
{
    static const char *const args[] = {"role", "job", "pod"};
    const struct trace_process *process = &trace->processes.items[id];
    SCOPED(buffer) struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(args); i++)
        put_text(&out, args[i], trace_text_arg(trace, process->args, args[i]));
    put_text(&out, "command", process->command);
    put_key(&out, "sources");
    buffer_text(&out, "[");
    VECTOR_EACH (source_id, &trace->parts.items[id].sources) {
        const struct trace_source *source = &trace->sources.items[*source_id];
        put_item(&out);
        buffer_text(&out, "{");
        put_text(&out, "name", source->name);
        put_text(&out, "status", source_status_name(source->status));
        put_text(&out, "reason", source->reason);
        buffer_text(&out, "}");
    }
    buffer_text(&out, "]");
    const char *text = buffer_string(&out);
    return out.failed ? NULL : strdup(text);
}

static bool list_processes(const struct trace *trace, struct listed_segment *segment)
{
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        struct presence presence = {.id = process_id_in(trace, id),
                                    .rank = trace->processes.items[id].rank};
        presence.range.from = presence.range.to = MAX(presence.id.began, segment->range.from);
        if (!vector_push(&segment->presences, presence) ||
            !(vector_last(&segment->presences)->description = describe(trace, id)))
            return false;
    }
    if (!segment->presences.items)
        return true;
    VECTOR_EACH (chunk, &trace->storage->chunks) {
        struct presence *of = &segment->presences.items[trace->tracks.items[chunk->track].process];
        struct time_range range = {segment_wall_time(trace, chunk_start(chunk)),
                                   segment_wall_time(trace, chunk_end(chunk))};
        of->range = of->events ? range_hull(of->range, range) : range;
        of->events += chunk->header.count;
        segment->range = range_hull(segment->range, range);
    }
    return true;
}

static struct error *read_segment(struct history *history, struct listed_segment *segment)
{
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(error)
    struct error *error =
        stored_trace_open(history->folder, segment->name.text, TRACE_OUTLINE, &trace);
    if (error && error->code == ERROR_NO_MEMORY)
        return TAKE(error);
    if (error && error->os_errno != ENOENT && !(segment->failure = strdup(error->message)))
        return error_no_memory();
    if (error || !trace->anchors.count)
        return NULL;
    segment->is_finished = trace->complete;
    segment->range = (struct time_range){segment->named_time, segment->named_time};
    if (trace->window.start < trace->window.end)
        segment->range = (struct time_range){segment_wall_time(trace, trace->window.start),
                                             segment_wall_time(trace, trace->window.end)};
    segment->host = strdup(trace->hosts.items[0].name);
    return segment->host && list_processes(trace, segment) ? NULL : error_no_memory();
}

static struct error *read_if_changed(struct history *history, struct listed_segment *segment,
                                     const char *path)
{
    struct stat now;
    const struct stat *then = &segment->status;
    if (lstat(path, &now) != 0 ||
        (S_ISREG(now.st_mode) && now.st_size < (off_t)sizeof(struct file_header))) {
        forget_contents(history, segment); // just deleted, or just begun
        return NULL;
    }
    // All that is added to a finished one is summaries.
    if (now.st_ino == then->st_ino && !segment->failure &&
        (segment->is_finished ? now.st_size >= then->st_size : now.st_size == then->st_size))
        return NULL;
    forget_contents(history, segment);
    struct error *error = read_segment(history, segment);
    if (!error)
        segment->status = now;
    return error;
}

struct error *catalog_refresh(struct history *history, struct time_range range)
{
    SCOPED(segments) segment_list files = {0};
    struct error *error = store_segments(history->folder, &files);
    if (error)
        return error;
    listed_segments earlier = history->segments, listed = {0};
    if (!vector_reserve(&listed, files.count))
        return error_no_memory();
    size_t at = 0;
    VECTOR_EACH (file, &files) {
        struct listed_segment *segment = &listed.items[listed.count++];
        *segment = (struct listed_segment){.named_time = MIN(file->from, LATEST_TIME)};
        snprintf(segment->name.text, sizeof(segment->name.text), STORE_SEGMENTS "/%s",
                 basename(file->path));
        while (at < earlier.count && earlier.items[at].named_time < segment->named_time)
            forget_contents(history, &earlier.items[at++]);
        if (at < earlier.count && strcmp(earlier.items[at].name.text, segment->name.text) == 0)
            *segment = earlier.items[at++];
        if (!error && file->from - OVERHANG < range.to &&
            (file == vector_last(&files) || file->to > range.from - OVERHANG))
            error = read_if_changed(history, segment, file->path);
    }
    while (earlier.items && at < earlier.count)
        forget_contents(history, &earlier.items[at++]);
    vector_free(&earlier);
    history->segments = listed;
    return error;
}

static bool find_extent(const struct history *history, const struct process_id *process,
                        struct time_range *out)
{
    bool found = false;
    VECTOR_EACH (segment, &history->segments) {
        VECTOR_EACH (presence, &segment->presences) {
            if (process && !process_id_matches(presence->id, *process))
                continue;
            *out = found ? range_hull(*out, presence->range) : presence->range;
            found = true;
        }
    }
    return found;
}

static struct error *extent_of(struct history *history, const struct process_id *process,
                               struct time_range *out)
{
    struct error *error = catalog_refresh(history, ALL_TIME);
    if (error || find_extent(history, process, out))
        return error;
    if (!process)
        return error_new(ERROR_NOT_FOUND, "the store has no process yet; ask again once 'gputap "
                                          "watch' has found one");
    return error_new(ERROR_NOT_FOUND,
                     "the store has no process %d-%" PRId64
                     ", or no longer; 'history' lists those that it has",
                     process->pid, process->began / MILLISECOND);
}

struct error *history_extent(struct history *history, const struct process_id *process,
                             struct time_range *out)
{
    pthread_mutex_lock(&history->lock);
    struct error *error = extent_of(history, process, out);
    pthread_mutex_unlock(&history->lock);
    return error;
}

static struct error *list_visits(struct history *history, struct process_id process,
                                 struct time_range range, visit_list *out)
{
    struct error *error = catalog_refresh(history, range);
    if (error)
        return error;
    VECTOR_EACH (segment, &history->segments) {
        VECTOR_EACH (presence, &segment->presences) {
            struct visit visit = {
                segment->name,   segment->status.st_ino, presence - segment->presences.items,
                presence->range, presence->events,       segment->is_finished};
            if (process_id_matches(presence->id, process) &&
                range_length(range_overlap(range_with_samples(presence->range), range)) &&
                !vector_push(out, visit))
                return error_no_memory();
        }
    }
    return out->count ? NULL : extent_of(history, &process, &range);
}

struct error *catalog_visits(struct history *history, struct process_id process,
                             struct time_range range, visit_list *out)
{
    pthread_mutex_lock(&history->lock);
    struct error *error = list_visits(history, process, range, out);
    pthread_mutex_unlock(&history->lock);
    return error;
}

struct error *visit_open(const struct history *history, const struct visit *visit,
                         struct process_id process, enum trace_depth depth, struct trace **segment,
                         struct stay *out)
{
    struct error *error = stored_trace_open(history->folder, visit->segment.text, depth, segment);
    for (uint32_t i = 0; !error && i < (*segment)->processes.count; i++) {
        *out = (struct stay){*segment, (visit->process + i) % (*segment)->processes.count};
        if (process_id_matches(process_id_in(*segment, out->process), process))
            return NULL;
    }
    return error ?: error_new(ERROR_FORMAT, "'%s' has changed", visit->segment.text);
}

struct error *unless_segment_is_lost(struct error *error)
{
    if (error && error->code != ERROR_FORMAT && error->os_errno != ENOENT)
        return error;
    error_free(error);
    return NULL;
}

static struct presence *find_presence(struct history *history, const struct visit *visit)
{
    VECTOR_EACH (segment, &history->segments)
        if (segment->status.st_ino == visit->inode && segment->is_finished &&
            strcmp(segment->name.text, visit->segment.text) == 0 &&
            visit->process < segment->presences.count)
            return &segment->presences.items[visit->process];
    return NULL;
}

bool catalog_summary(struct history *history, const struct visit *visit, struct buffer *out)
{
    pthread_mutex_lock(&history->lock);
    const struct presence *presence = find_presence(history, visit);
    bool found = presence && presence->summary.size;
    if (found)
        buffer_append(out, presence->summary.data, presence->summary.size);
    pthread_mutex_unlock(&history->lock);
    return found && !out->failed;
}

/** At the cost of other processes, since a page shows one at a time. */
static bool make_room(struct history *history, struct process_id process, size_t size)
{
    VECTOR_EACH (segment, &history->segments) {
        if (history->summary_bytes + size <= MOST_SUMMARY_BYTES)
            break;
        VECTOR_EACH (presence, &segment->presences) {
            if (process_id_matches(presence->id, process))
                continue;
            history->summary_bytes -= presence->summary.size;
            buffer_free(&presence->summary);
        }
    }
    return history->summary_bytes + size <= MOST_SUMMARY_BYTES;
}

void catalog_keep_summary(struct history *history, const struct visit *visit,
                          const struct buffer *summary)
{
    pthread_mutex_lock(&history->lock);
    struct presence *presence = visit->is_finished ? find_presence(history, visit) : NULL;
    if (presence && !presence->summary.size && make_room(history, presence->id, summary->size)) {
        buffer_append(&presence->summary, summary->data, summary->size);
        history->summary_bytes += presence->summary.size;
    }
    pthread_mutex_unlock(&history->lock);
}
