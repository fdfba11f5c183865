#include "console/reports/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "analysis/analysis.h"
#include "base/heap.h"
#include "base/json.h"
#include "base/render.h"
#include "console/reports/reading.h"
#include "diagnose/absence.h"
#include "diagnose/diagnosis.h"
#include "import/import.h"
#include "server/prepare.h"
#include "server/stored.h"
#include "trace/clip.h"
#include "trace/cursor.h"
#include "trace/memo.h"
#include "trace/nodes.h"

#define MOST_BRIEF_CULPRITS 16

static bool is_of_kind(const json_t *order, const char *kind)
{
    return json_has_text(order, "kind", kind);
}

static struct error *create(const char *path, int *fd)
{
    *fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return *fd < 0 ? error_os(errno, "cannot write to the server's cache") : NULL;
}

static struct node_file file_of(const json_t *file)
{
    return (struct node_file){json_text(file, "node") ?: "", json_text(file, "path") ?: ""};
}

/** A diagnosis learns of absent nodes from evidence, as it does with --ssh. */
static struct error *add_absences(json_t *order)
{
    size_t i;
    json_t *absent;
    json_array_foreach (json_object_get(order, "absent"), i, absent) {
        char path[32];
        snprintf(path, sizeof(path), ".absent-%zu.tap", i);
        const char *node = json_text(absent, "node");
        int fd;
        struct error *error =
            create(path, &fd) ?: absence_write(fd, path, node, json_text(absent, "reason"));
        if (error)
            return error;
        if (json_array_append_new(json_object_get(order, "files"),
                                  json_pack("{ss ss}", "node", node, "path", path)))
            return error_no_memory();
    }
    return NULL;
}

static struct error *open_nodes(json_t *order, struct trace **out)
{
    struct error *error = is_of_kind(order, "diagnosis") ? add_absences(order) : NULL;
    SCOPED(vector) VECTOR(struct node_file) files = {0};
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(order, "files"), i, entry)
        if (!error && !vector_push(&files, file_of(entry)))
            error = error_no_memory();
    if (error || (error = trace_open_nodes(files.items, files.count, out)))
        return error;
    memos_recall_for(*out, stored_build());
    json_array_foreach (json_object_get(order, "absent"), i, entry)
        error = error
                    ?: trace_note_absent_node(*out, json_text(entry, "node"),
                                              json_text(entry, "reason"));
    return error;
}

static struct error *decode_all(struct node_file file)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open_nodes(&file, 1, &trace);
    for (uint32_t track = 0; !error && track < trace->tracks.count; track++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_tracks(&track, 1, ALL_KINDS));
        while (cursor_next(events))
            continue;
        error = cursor_failure(events);
    }
    return error;
}

/** A merge from memos decodes few events, so it may have let such a file pass. */
static struct error *leave_out_undecodable(json_t *order)
{
    json_t *files = json_object_get(order, "files");
    for (size_t i = json_array_size(files); i-- > 0 && json_array_size(files) > 1;) {
        struct node_file file = file_of(json_array_get(files, i));
        SCOPED(error) struct error *error = decode_all(file);
        if (error && (json_array_append_new(
                          json_object_get(order, "absent"),
                          json_pack("{ss ss}", "node", file.node, "reason", error->message)) ||
                      json_array_remove(files, i)))
            return error_no_memory();
    }
    return NULL;
}

static struct error *open_record(json_t *order, struct trace **out)
{
    if (!is_of_kind(order, "upload"))
        return open_nodes(order, out);
    const char *path = file_of(json_array_get(json_object_get(order, "files"), 0)).path;
    return import_open(&path, 1, out);
}

static struct error *write_trace(const struct trace *trace)
{
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    int fd;
    return create(READER_TRACE, &fd) ?: trace_writer_open(fd, READER_TRACE, &writer)
               ?: trace_copy(trace, writer) ?: trace_writer_close(TAKE(writer));
}

static struct error *write_text(const char *path, const struct buffer *text)
{
    if (text->failed)
        return error_no_memory();
    FILE *file = fopen(path, "we");
    bool is_written = file && fwrite(text->data, 1, text->size, file) == text->size;
    return (!file || fclose(file) == 0) && is_written
               ? NULL
               : error_os(errno, "cannot write to the server's cache");
}

static json_t *brief_of(const struct buffer *diagnosis)
{
    SCOPED(json_t)
    json_t *whole = json_loadb((const char *)diagnosis->data, diagnosis->size, 0, NULL);
    json_t *culprits = json_object_get(whole, "culprits"), *culprit;
    while (json_array_size(culprits) > MOST_BRIEF_CULPRITS)
        json_array_remove(culprits, json_array_size(culprits) - 1);
    size_t i;
    json_array_foreach (culprits, i, culprit)
        json_object_del(culprit, "stack");
    return json_pack("{ss ss sO}", "verdict", json_text(whole, "verdict"), "conclusion",
                     json_text(whole, "conclusion"), "culprits", culprits);
}

static struct error *write_report(const struct trace *trace, bool is_diagnosis)
{
    SCOPED(table) struct table *report = NULL;
    struct error *error = (is_diagnosis ? diagnosis_table : summary_table)(trace, &report);
    if (error)
        return error;
    SCOPED(buffer) struct buffer text = {0};
    render_json_object(report, &text);
    if ((error = write_text(READER_REPORT, &text)))
        return error;
    SCOPED(json_t) json_t *brief = is_diagnosis ? brief_of(&text) : json_object();
    if (!brief)
        return error_no_memory();
    return json_dump_file(brief, READER_BRIEF, JSON_COMPACT) == 0
               ? NULL
               : error_os(errno, "cannot write to the server's cache");
}

static struct error *merge_upload(const char *path)
{
    SCOPED(trace) struct trace *trace = NULL;
    int converted = -1;
    struct error *error = import_convert(&path, 1, &(struct import_progress){0}, &trace, &converted)
                              ?: trace_verify(trace);
    if (!error && converted >= 0)
        error = write_trace(trace);
    if (error || (error = write_report(trace, diagnosis_has_evidence(trace))) || converted < 0)
        return error;
    trace_close(TAKE(trace));
    error_free(prepare_file_for_viewing(READER_TRACE)); // it only opens more slowly
    return NULL;
}

static struct error *merge(json_t *order)
{
    if (is_of_kind(order, "upload"))
        return merge_upload(file_of(json_array_get(json_object_get(order, "files"), 0)).path);
    SCOPED(trace) struct trace *trace = NULL;
    return open_nodes(order, &trace) ?: trace_verify(trace)
               ?: write_report(trace, is_of_kind(order, "diagnosis"));
}

static void *end_with_server(void *unused)
{
    (void)unused;
    while (poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP, 0}, 1, -1) < 1)
        continue;
    _exit(EXIT_FAILURE);
}

static struct error *obey(const char *mode, json_t *order)
{
    if (strcmp(mode, READER_MERGE) == 0)
        return merge(order);
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = leave_out_undecodable(order) ?: open_record(order, &trace);
    if (error)
        return error;
    return strcmp(mode, READER_COPY) == 0 ? write_trace(trace)
                                          : reader_serve(trace, json_text(order, "name") ?: "");
}

struct error *reader_run(const char *mode)
{
    bool is_in_workspace = fchdir(STDOUT_FILENO) == 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
    SCOPED(json_t) json_t *order = is_in_workspace ? json_load_file(READER_ORDER, 0, NULL) : NULL;
    if (!order)
        return error_new(ERROR_USAGE, "only 'gputap server' runs this");
    prctl(PR_SET_NAME, "gputap"); // it was started as /proc/self/exe
    closefrom(STDERR_FILENO + 1);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    heap_keep_small(4 << 20);
    tzset(); // while its files can be read
    struct error *error = reader_limit(json_whole(order, "memory"), json_whole(order, "disk"));
    if (error)
        return error;
    reader_confine();
    pthread_t watcher;
    int failure = pthread_create(&watcher, NULL, end_with_server, NULL);
    if (failure)
        return error_os(failure, "cannot start a thread");
    error = obey(mode, order);
    if (!error || error->code != ERROR_NO_MEMORY)
        return error;
    error_free(error);
    return error_new(ERROR_FAILED,
                     "reading it takes over %lld MB of memory; record less, or raise the "
                     "server's --reader-memory",
                     json_whole(order, "memory") / 1000000);
}
