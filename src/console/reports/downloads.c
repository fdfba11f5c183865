// A record's report and files.
#include "console/fleet/records.h"
#include "console/reports/order.h"
#include "console/reports/reader.h"
#include "console/reports/reports.h"
#include "console/reports/viewers.h"

#define ALL_NODES "all.tap"
#define MOST_COPIERS 2

struct transfer {
    json_t *file; // a stored one; or else the trace in the workspace
    json_int_t part;
    struct workspace *workspace;
    int fd;
};

static void transfer_free(void *state)
{
    SCOPED(memory) struct transfer *transfer = state;
    if (!transfer)
        return;
    json_decref(transfer->file);
    scoped_fd(&transfer->fd);
    workspace_close(transfer->workspace);
}
DEFINE_SCOPED(transfer, transfer_free)

static struct error *next_part(struct console *console, void *state, struct buffer *out)
{
    struct transfer *transfer = state;
    if (!transfer->file)
        return read_part(transfer->fd, out);
    return transfer->part < json_whole(transfer->file, "parts")
               ? stored_file_part(console, transfer->file, transfer->part++, out)
               : NULL;
}

static struct transfer *transfer_new(void)
{
    struct transfer *transfer = calloc(1, sizeof(*transfer));
    if (transfer)
        transfer->fd = -1;
    return transfer;
}

static struct error *send_stored(struct call *call, const json_t *file, const char *name)
{
    SCOPED(transfer) struct transfer *transfer = transfer_new();
    if (!transfer || !(transfer->file = json_deep_copy(file)))
        return error_no_memory();
    return call_answer_download(call, &(struct download){name, json_whole(file, "bytes"), next_part,
                                                         transfer_free, TAKE(transfer)});
}

struct error *find_completed(struct call *call, json_t **record)
{
    struct error *error = record_find_brief(call->db, &call->caller, call->ids[0], record);
    const char *status = error ? NULL : json_text(*record, "status");
    if (error || strcmp(status, "completed") == 0)
        return error;
    if (!json_whole(*record, "finished_us"))
        return error_new(ERROR_UNSUPPORTED,
                         "the record is still %s; ask again when it is completed", status);
    return error_new(ERROR_UNSUPPORTED, "the record has no report: %s",
                     json_text(*record, "reason") ?: "it was cancelled");
}

struct error *handle_report(struct call *call)
{
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(json_t) json_t *brief = NULL;
    struct error *error =
        find_completed(call, &record) ?: record_report(call->db, call->ids[0], &brief);
    const json_t *file = json_object_get(brief, "file");
    if (error || !file)
        return error ?: error_new(ERROR_UNSUPPORTED, "the record has just changed; ask again");
    if (json_whole(file, "parts") > 1)
        return send_stored(call, file, "report.json");
    SCOPED(buffer) struct buffer report = {0};
    return stored_file_part(call->console, file, 0, &report)
               ?: call_answer_bytes(call, 200, "application/json", report.data, report.size);
}

static struct error *check_awaited(void *context)
{
    const struct call *call = context;
    return call->query->abandoned ? error_new(ERROR_USAGE, "the connection was closed") : NULL;
}

static struct error *copy_and_send(struct call *call, json_t *order, const char *name)
{
    SCOPED(transfer) struct transfer *transfer = transfer_new();
    if (!transfer)
        return error_no_memory();
    uint64_t size = 2 * order_bytes(order); // the files and their copy
    viewers_make_room(call->console, size);
    struct tending tending = {check_awaited, call};
    SCOPED(reader) struct reader reader = {0};
    struct error *error = workspace_open(call->console, size, false, &transfer->workspace)
                              ?: order_fetch(order, transfer->workspace, tending)
                              ?: reader_start(transfer->workspace, READER_COPY, order, tending, &reader)
                              ?: workspace_open_output(transfer->workspace, READER_TRACE, &transfer->fd, &size);
    if (error && error->code == ERROR_FORMAT) // not of the request
        error->code = ERROR_UNSUPPORTED;
    return error
               ?: call_answer_download(call, &(struct download){name, size, next_part,
                                                                transfer_free, TAKE(transfer)});
}

static struct error *send_all(struct call *call)
{
    static _Atomic int copiers;
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(json_t) json_t *order = NULL;
    struct error *error =
        find_completed(call, &record) ?: order_make(call->db, call->ids[0], &order);
    if (error)
        return error;
    char name[BLOB_KEY_SIZE];
    snprintf(name, sizeof(name), "%s.tap", json_text(record, "id"));
    if (json_has_text(record, "kind", "upload"))
        return send_stored(call, json_array_get(json_object_get(order, "files"), 0), name);
    error =
        atomic_fetch_add(&copiers, 1) >= MOST_COPIERS
            ? error_new(ERROR_BUSY, "%d such files are being made; ask again later", MOST_COPIERS)
            : copy_and_send(call, order, name);
    copiers--;
    return error;
}

struct error *handle_file(struct call *call)
{
    const char *name = call->ids[1];
    if (strcmp(name, ALL_NODES) == 0)
        return send_all(call);
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(json_t) json_t *files = NULL;
    struct error *error = record_find_brief(call->db, &call->caller, call->ids[0], &record)
                              ?: record_downloads(call->db, call->ids[0], &files);
    size_t i;
    json_t *file;
    json_array_foreach (files, i, file)
        if (json_has_text(file, "name", name))
            return send_stored(call, file, name);
    return error
               ?: error_new(
                      ERROR_NOT_FOUND,
                      "the record has no such file; ask for one of its 'files', or for " ALL_NODES);
}
