// Takes a record from `analyzing` to its end.

#include "base/clock.h"
#include "base/words.h"
#include "console/fleet/records.h"
#include "console/reports/order.h"
#include "console/reports/reader.h"
#include "console/reports/reader_process.h"
#include "console/reports/reports.h"
#include "console/reports/viewers.h"

#define MOST_BRIEF_BYTES (256 << 10)

struct analysis {
    struct console *console;
    struct db *db;
    json_t *record; // as it was claimed
    const char *id;
    int64_t tended_at;
    bool is_outdated;
    struct workspace *workspace;
    json_t *order;
};

static void scoped_analysis(struct analysis *analysis)
{
    json_decref(analysis->record);
    json_decref(analysis->order);
    workspace_close(analysis->workspace);
}

/** Also ends the work on a record that was cancelled, deleted or given more files. */
static struct error *keep_claim(void *context)
{
    struct analysis *analysis = context;
    int64_t lease = analysis->console->options.lease;
    if (analysis->console->is_ending)
        return error_new(ERROR_BUSY, "the server is stopping, and leaves the record to the next");
    if (clock_now() - analysis->tended_at < MIN(lease / 4, SECOND))
        return NULL;
    analysis->tended_at = clock_now();
    SCOPED(json_t) json_t *now = NULL;
    SCOPED(error)
    struct error *error = record_find_brief(analysis->db, NULL, analysis->id, &now)
                              ?: record_keep_claim(analysis->db, analysis->record, lease);
    analysis->is_outdated =
        error ? error->code == ERROR_NOT_FOUND
              : !json_has_text(now, "status", "analyzing") ||
                    json_whole(now, "revision") != json_whole(analysis->record, "revision");
    return analysis->is_outdated ? error_new(ERROR_BUSY, "the record has changed") : NULL;
}

static struct tending tending_of(struct analysis *analysis)
{
    return (struct tending){keep_claim, analysis};
}

static struct error *merge(struct analysis *analysis, json_t *order)
{
    SCOPED(reader) struct reader reader = {0};
    return reader_start(analysis->workspace, READER_MERGE, order, tending_of(analysis), &reader);
}

static struct error *fail_node(struct analysis *analysis, const json_t *file,
                               const struct error *cause)
{
    SCOPED(buffer) struct buffer reason = {0};
    buffer_printf(&reason, "its trace cannot be read: %s", cause->message);
    return record_fail_node(analysis->db, analysis->id, json_text(file, "node"),
                            buffer_string(&reason));
}

static struct error *merge_some(struct analysis *analysis, size_t first, size_t end)
{
    SCOPED(json_t)
    json_t *order =
        json_pack("{ss s[] s[]}", "kind", json_text(analysis->order, "kind"), "files", "absent");
    const json_t *files = json_object_get(analysis->order, "files");
    for (size_t i = first; i < end; i++)
        if (json_array_append(json_object_get(order, "files"), json_array_get(files, i)))
            return error_no_memory();
    return merge(analysis, order);
}

/** These files failed together for `cause`. Finds by halves those that fail alone. */
static struct error *blame(struct analysis *analysis, size_t first, size_t end,
                           const struct error *cause, bool *has_blamed)
{
    if (end - first == 1) {
        *has_blamed = true;
        return fail_node(analysis, json_array_get(json_object_get(analysis->order, "files"), first),
                         cause);
    }
    size_t bounds[] = {first, (first + end) / 2, end};
    for (size_t half = 0; half < 2; half++) {
        SCOPED(error) struct error *failure = merge_some(analysis, bounds[half], bounds[half + 1]);
        struct error *error =
            failure && failure->code == ERROR_FORMAT
                ? blame(analysis, bounds[half], bounds[half + 1], failure, has_blamed)
                : TAKE(failure);
        if (error)
            return error;
    }
    return NULL;
}

/** A file that the store has lost costs only its node. */
static struct error *fetch(struct analysis *analysis, bool is_upload, bool *has_blamed)
{
    workspace_close(TAKE(analysis->workspace));
    uint64_t bytes = order_bytes(analysis->order);
    viewers_make_room(analysis->console, bytes);
    struct error *error = workspace_open(analysis->console, bytes, true, &analysis->workspace);
    const json_t *files = json_object_get(analysis->order, "files");
    for (size_t i = 0; !error && i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        SCOPED(error)
        struct error *failure = stored_file_fetch(file, analysis->workspace,
                                                  json_text(file, "path"), tending_of(analysis));
        bool is_lost = failure && failure->code == ERROR_NOT_FOUND && !is_upload;
        *has_blamed |= is_lost;
        error = is_lost ? fail_node(analysis, file, failure) : TAKE(failure);
    }
    return error;
}

/** The reader knows an upload only by its path in the workspace. */
static struct error *name_as_uploaded(const struct error *failure, const json_t *file)
{
    SCOPED(buffer) struct buffer quoted = {0};
    buffer_printf(&quoted, "'%s'", json_text(file, "path"));
    const char *message = failure->message, *at = strstr(message, buffer_string(&quoted));
    if (!at)
        return error_new(failure->code, "%s", message);
    return error_new(failure->code, "%.*s'%s'%s", (int)(at - message), message,
                     json_text(file, "name"), at + quoted.size);
}

/** If it blames any node, the others are yet to be merged. */
static struct error *try_merging(struct analysis *analysis, bool *has_blamed)
{
    json_decref(TAKE(analysis->order));
    struct error *error = order_make(analysis->db, analysis->id, &analysis->order);
    if (error)
        return error;
    size_t count = json_array_size(json_object_get(analysis->order, "files"));
    const json_t *absent = json_array_get(json_object_get(analysis->order, "absent"), 0);
    if (!count)
        return error_new(ERROR_FORMAT, "%s: %s", json_text(absent, "node") ?: "the record",
                         json_text(absent, "reason") ?: "it has no file");
    bool is_upload = json_has_text(analysis->order, "kind", "upload");
    if ((error = fetch(analysis, is_upload, has_blamed)) || *has_blamed)
        return error;
    SCOPED(error) struct error *failure = merge(analysis, analysis->order);
    if (!failure || failure->code != ERROR_FORMAT)
        return TAKE(failure);
    if (is_upload)
        return name_as_uploaded(failure,
                                json_array_get(json_object_get(analysis->order, "files"), 0));
    if ((error = blame(analysis, 0, count, failure, has_blamed)) || *has_blamed)
        return error;
    return error_new(ERROR_FORMAT, "the nodes' traces can be downloaded, but not merged: %s",
                     failure->message);
}

static struct error *read_brief(const struct workspace *workspace, json_t **brief)
{
    SCOPED(fd) int fd = -1;
    uint64_t size = 0;
    SCOPED(buffer) struct buffer text = {0};
    struct error *error =
        workspace_open_output(workspace, READER_BRIEF, &fd, &size) ?: read_part(fd, &text);
    if (error)
        return error;
    SCOPED(json_t)
    json_t *said =
        size > MOST_BRIEF_BYTES ? NULL : json_loadb((char *)text.data, text.size, 0, NULL);
    const char *verdict = json_text(said, "verdict");
    if (verdict && !is_listed(verdict, strlen(verdict), "healthy unknown slow hang gpu-fault"))
        verdict = "unknown";
    // Only these members, since the others name blobs.
    *brief =
        json_pack("{ss* ss* sO*}", "verdict", verdict, "conclusion", json_text(said, "conclusion"),
                  "culprits", json_object_get(said, "culprits"));
    return *brief ? NULL : error_no_memory();
}

static struct error *store_output(struct analysis *analysis, const char *name, json_t *brief,
                                  const char *member)
{
    json_t *file = NULL;
    struct error *error =
        stored_file_add(analysis->id, analysis->workspace, name, tending_of(analysis), &file);
    return error ?: json_object_set_new(brief, member, file) ? error_no_memory() : NULL;
}

static struct error *complete(struct analysis *analysis)
{
    SCOPED(json_t) json_t *brief = NULL;
    struct error *error = read_brief(analysis->workspace, &brief)
                              ?: store_output(analysis, READER_REPORT, brief, "file");
    if (!error && json_has_text(analysis->order, "kind", "upload") &&
        faccessat(analysis->workspace->fd, READER_TRACE, F_OK, 0) == 0)
        error = store_output(analysis, READER_TRACE, brief, "converted");
    return error
               ?: record_finish(analysis->db, analysis->record,
                                &(struct record_outcome){.title = json_text(brief, "conclusion"),
                                                         .verdict = json_text(brief, "verdict"),
                                                         .report = brief});
}

static struct error *analyse(struct analysis *analysis)
{
    SCOPED(error) struct error *error = NULL;
    for (bool has_blamed = true; !error && has_blamed;) {
        has_blamed = false;
        error = try_merging(analysis, &has_blamed);
    }
    if ((!error && !(error = complete(analysis))) || analysis->is_outdated)
        return NULL;
    if (error->code != ERROR_BUSY)
        return record_finish(analysis->db, analysis->record,
                             &(struct record_outcome){.failure = error->message});
    // The trouble is this replica's or may pass, so the record waits for the next try.
    error_free(analysis->console->is_ending
                   ? record_keep_claim(analysis->db, analysis->record, 0)
                   : record_put_off(analysis->db, analysis->record, error));
    return TAKE(error);
}

struct error *analyse_records(struct console *console, struct db *db, const char *kind)
{
    for (;;) {
        SCOPED(analysis) struct analysis analysis = {console, db, .tended_at = clock_now()};
        struct error *error = record_claim(db, kind, console->options.lease, &analysis.record);
        if (error || !analysis.record)
            return error;
        analysis.id = json_text(analysis.record, "id");
        if ((error = analyse(&analysis)))
            return error;
    }
}
