#include "trace/store/read.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "trace/part_request.h"
#include "trace/store/folder.h"
#include "trace/store/layout.h"
#include "trace/store/read_join.h"

#define READABLE_LAYOUT 1

// These bound the time and the memory of one reading.
#define MOST_GIGABYTES 4
#define MOST_FRAMES 3000000
#define MOST_HELD 64 // descriptors of unfinished segments

// What arrives late, such as a burst of GPU samples, is written to the next segment.
#define LATENESS (30 * SECOND)

bool store_is_at(const char *path)
{
    char marker[PATH_MAX];
    return snprintf(marker, sizeof(marker), "%s/" STORE_MARKER, path) < PATH_MAX &&
           access(marker, F_OK) == 0;
}

static struct error *check_layout(const char *folder)
{
    char path[PATH_MAX], text[16] = "";
    snprintf(path, sizeof(path), "%s/" STORE_MARKER, folder);
    SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return error_os(errno, "cannot read the store '%s'", folder);
    long layout = strtol(text, NULL, 10);
    if (layout > READABLE_LAYOUT)
        return error_new(ERROR_UNSUPPORTED,
                         "the store '%s' has layout version %ld and this gputap reads version %d; "
                         "use a newer gputap",
                         folder, layout, READABLE_LAYOUT);
    return NULL;
}

static int is_segment_name(const struct dirent *entry)
{
    int64_t start;
    const char *suffix = name_after_time(entry->d_name, &start);
    return suffix && strcmp(suffix, SEGMENT_SUFFIX) == 0 && start < TIME_LIMIT / MILLISECOND;
}

static bool add_segment(segment_list *segments, const char *folder, const char *name)
{
    SCOPED(memory) char *path = NULL;
    struct stat status;
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        return path = NULL, false;
    if (stat(path, &status) != 0)
        return true; // deleted since the listing
    int64_t from = strtoll(name, NULL, 10) * MILLISECOND;
    int64_t changed = MIN(MAX(status.st_mtim.tv_sec, 0), TIME_LIMIT / SECOND - 1) * SECOND;
    if (segments->count)
        vector_last(segments)->to = from;
    return vector_push(segments, (struct segment){TAKE(path), from,
                                                  MAX(from, changed + status.st_mtim.tv_nsec),
                                                  status.st_size});
}

struct error *store_segments(const char *folder, segment_list *out)
{
    struct error *error = check_layout(folder);
    if (error)
        return error;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" STORE_SEGMENTS, folder);
    SCOPED(memory) struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_segment_name, versionsort);
    if (count < 0 && errno != ENOENT)
        return error_os(errno, "cannot read the store '%s'", folder);
    bool fits = true;
    for (int i = 0; i < count; i++) {
        fits = fits && add_segment(out, path, entries[i]->d_name);
        free(entries[i]);
    }
    return fits ? NULL : error_no_memory();
}

void scoped_segments(segment_list *segments)
{
    VECTOR_EACH (segment, segments)
        free(segment->path);
    vector_free(segments);
}

/** The writer replaces each unfinished segment, and may have done so since `fd` was opened. */
static void hold(struct trace_file *file, int *fd, bool may_change, size_t *held_count)
{
    struct stat status;
    if ((may_change || (!file->complete && *held_count < MOST_HELD)) && fstat(*fd, &status) == 0 &&
        status.st_ino == file->inode) {
        file->held_fd = take_fd(fd);
        ++*held_count;
    }
}

static struct error *add_to_trace(struct segment_join *join, struct trace *trace,
                                  const struct segment *segment, bool may_change,
                                  size_t *held_count)
{
    if (segment->size < sizeof(struct file_header))
        return NULL; // just begun, or begun on a full disk
    size_t files = trace->storage->files.count;
    SCOPED(fd) int held = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (held < 0 && errno == ELOOP)
        return trace_note_repair(trace, segment->path, REPAIR_KIND_SEGMENT,
                                 "the segment is a link and left out");
    SCOPED(error) struct error *error = join_add(join, trace, segment->path);
    if (!error && trace->storage->files.count > files)
        hold(vector_last(&trace->storage->files), &held, may_change, held_count);
    if (!error || error->os_errno == ENOENT)
        return NULL;
    if (error->code == ERROR_UNSUPPORTED)
        return trace_note_repair(trace, segment->path, REPAIR_KIND_SEGMENT,
                                 "the segment needs a newer gputap and is left out");
    if (error->code == ERROR_FORMAT || error->os_errno == EIO)
        return trace_note_repair(trace, segment->path, REPAIR_KIND_SEGMENT,
                                 "the segment is damaged and left out");
    return TAKE(error);
}

static bool is_needed(const segment_list *segments, const struct segment *segment, int64_t from,
                      int64_t to)
{
    return (segment == vector_last(segments) || segment->to > from) &&
           segment->from - LATENESS < to;
}

static struct error *too_much(int limit, const char *what)
{
    return error_new(ERROR_USAGE,
                     "that much of the store has over %d %s, the most that is read at once; narrow "
                     "the range with --from and --to, such as --from -1h",
                     limit, what);
}

/** Fills a new trace. */
static struct error *open_segments(const char *folder, const segment_list *segments, int64_t from,
                                   int64_t to, struct trace *trace)
{
    uint64_t size = 0;
    VECTOR_EACH (segment, segments)
        size += is_needed(segments, segment, from, to) ? segment->size : 0;
    if (size > MOST_GIGABYTES * UINT64_C(1000000000))
        return too_much(MOST_GIGABYTES, "GB");
    if (!(trace->store = trace_keep_text(trace, folder)))
        return error_no_memory();
    size_t held_count = 0;
    SCOPED(segment_join) struct segment_join join = {0};
    struct error *error = trace_add_operand(trace, folder);
    VECTOR_EACH (segment, segments) {
        // The watch deletes the oldest, and rewrites each soon after its end.
        bool may_change = segment == segments->items || vector_last(segments) - segment < 2;
        if (!error && is_needed(segments, segment, from, to))
            error = add_to_trace(&join, trace, segment, may_change, &held_count);
        if (!error && trace->frames.count > MOST_FRAMES)
            error = too_much(MOST_FRAMES, "different frames of stacks");
    }
    if (error || (error = join_finish(&join, trace)))
        return error;
    trace->complete = !trace->repairs.count; // a segment ends wherever its watch was stopped
    return NULL;
}

struct error *store_read(const char *folder, struct store_choice choice, struct trace **out)
{
    char pid[16];
    snprintf(pid, sizeof(pid), "%d", choice.pid);
    struct part_request request = {.pids = choice.pid ? pid : NULL, .began = choice.began};
    if (choice.from)
        request.from = part_edge_at(choice.from);
    if (choice.to)
        request.to = part_edge_at(choice.to);
    return store_read_part(folder, &request, out);
}

/** A file's own time does not tell, as it changes when the store is copied. */
static struct error *find_end(const char *folder, const segment_list *segments, int64_t *end)
{
    *end = 0;
    for (size_t i = segments->count; !*end && i-- > 0;) {
        SCOPED(trace) struct trace *trace = trace_new();
        if (!trace)
            return error_no_memory();
        struct error *error =
            open_segments(folder, &(segment_list){&segments->items[i], 1, 1}, 0, TIME_LIMIT, trace);
        if (error)
            return error;
        *end = trace->window.end;
    }
    *end = MAX(*end, segments->items[0].from);
    return NULL;
}

static bool depends_on_end(struct part_edge edge)
{
    return edge.kind == EDGE_PERCENT || edge.kind == EDGE_TIME_OF_DAY;
}

static struct error *nothing_there(const char *folder, const segment_list *segments,
                                   const struct part_request *fixed, const struct trace *opened)
{
    if (opened && opened->repairs.count && !opened->events)
        return error_new(ERROR_FORMAT, "%s: %s; choose another time with --from and --to",
                         opened->repairs.items[0].file, opened->repairs.items[0].description);
    if (!opened || (!fixed->from.text && !fixed->to.text))
        return error_new(ERROR_NOT_FOUND,
                         "the store '%s' is empty; 'gputap watch' adds to it every few seconds "
                         "once it has a process to watch",
                         folder);
    int64_t end;
    return find_end(folder, segments, &end)
               ?: part_no_period(fixed, "store", segments->items[0].from, end);
}

struct error *store_read_part(const char *folder, const struct part_request *request,
                              struct trace **out)
{
    SCOPED(segments) segment_list segments = {0};
    struct error *error = store_segments(folder, &segments);
    if (error || !segments.count)
        return error ?: nothing_there(folder, &segments, request, NULL);
    int64_t start = segments.items[0].from, end = start;
    if ((depends_on_end(request->from) || depends_on_end(request->to)) &&
        (error = find_end(folder, &segments, &end)))
        return error;
    struct part_request fixed = *request;
    part_request_fix(&fixed, start, end);
    int64_t from = fixed.from.text ? fixed.from.instant : 0;
    int64_t to = fixed.to.text ? fixed.to.instant : TIME_LIMIT;

    SCOPED(trace) struct trace *trace = trace_new();
    if (!trace)
        return error_no_memory();
    if ((error = open_segments(folder, &segments, from, to, trace)))
        return error;
    if (!trace->events || MAX(from, trace->window.start) >= MIN(to, trace->window.end))
        return nothing_there(folder, &segments, &fixed, trace);
    trace->origin = start;
    if ((error = trace_take_part(&trace, &fixed)))
        return error;
    *out = TAKE(trace);
    return NULL;
}

const char *store_damage_met(const struct trace *trace)
{
    uint32_t file = trace->storage->damaged_file;
    return file ? trace->storage->files.items[file - 1].path : NULL;
}
