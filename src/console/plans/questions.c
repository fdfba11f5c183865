// A node's History API. The question and its answer pass through the database, since the agent may
// be speaking to another replica.
#include "console/plans/questions.h"

#include <openssl/evp.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "base/words.h"
#include "console/plans/handlers.h"

#define TIME_TO_TAKE_S 10
#define MOST_WAITING 8 // on this replica, so that they never hold all of its slow workers

static _Atomic int waiting;

static struct error *check_node(struct db *db, const char *name)
{
    SCOPED(json_t) json_t *nodes = NULL;
    struct error *error = nodes_labelled(db, name, &nodes);
    if (error)
        return error;
    if (!json_array_size(nodes))
        return error_new(ERROR_NOT_FOUND, "there is no node '%s'; list the nodes for their names",
                         name);
    if (json_has_text(json_array_get(nodes, 0), "health", "offline"))
        return error_new(ERROR_UNSUPPORTED,
                         "'%s' is offline, and its history is kept on the node; start its agent",
                         name);
    return NULL;
}

static struct error *await_answer(struct db *db, const char *node, const char *id, json_t **answer)
{
    for (int64_t start = clock_now();;) {
        int64_t waited = clock_now() - start;
        clock_sleep(MIN(5 * MILLISECOND + waited / 10, 200 * MILLISECOND));
        SCOPED(json_t) json_t *row = NULL;
        struct error *error = db_row(
            db, &row, "SELECT is_taken, status, answer FROM questions WHERE id = $1", "s", id);
        if (error || json_text(row, "answer")) {
            *answer = TAKE(row);
            return error;
        }
        if (!json_whole(row, "is_taken") && waited > TIME_TO_TAKE_S * SECOND)
            return error_new(ERROR_BUSY,
                             "'%s' did not take the question within %d s; see that its agent runs",
                             node, TIME_TO_TAKE_S);
        if (waited > QUESTION_PATIENCE_S * SECOND)
            return error_new(ERROR_BUSY, "'%s' did not answer within %d s; choose a shorter range",
                             node, QUESTION_PATIENCE_S);
    }
}

static struct error *unpack(const char *text, struct buffer *out)
{
    size_t length = strlen(text);
    SCOPED(memory) unsigned char *packed = malloc(length + 1);
    if (!packed)
        return error_no_memory();
    int decoded = EVP_DecodeBlock(packed, (const unsigned char *)text, (int)length);
    size_t packed_size = ZSTD_findFrameCompressedSize(packed, MAX(decoded, 0)); // less the padding
    uint64_t size = ZSTD_getFrameContentSize(packed, MAX(decoded, 0));
    if (ZSTD_isError(packed_size) || size > ANSWER_MOST_BYTES || !buffer_room(out, size + 1) ||
        ZSTD_decompress(out->data, size, packed, packed_size) != size)
        return error_new(ERROR_FAILED, "the node's answer cannot be read; update its agent");
    out->size = size;
    return NULL;
}

static struct error *relay(struct call *call, const struct request *request, const json_t *answer)
{
    SCOPED(buffer) struct buffer body = {0};
    struct error *error = unpack(json_text(answer, "answer"), &body);
    if (error)
        return error;
    int status = (int)json_whole(answer, "status");
    if (status == 200)
        return call_answer_bytes(call, status, answer_type_for(request), body.data, body.size);
    SCOPED(buffer) struct buffer message = {0};
    utf8_append_repaired(&message, buffer_string(&body), 2000);
    return call_answer(call, status, json_pack("{ss}", "error", buffer_string(&message)));
}

static struct error *ask(struct db *db, const char *node, json_t *spec, json_t **answer)
{
    char id[ID_SIZE];
    db_new_id(id);
    SCOPED(json_t) json_t *names = json_pack("[s]", node);
    struct error *error =
        db_run(db, NULL,
               "INSERT INTO questions (id, node, deadline_us, spec_json) "
               "VALUES ('history-' || $1, $2, $3, $4)",
               "ssIO", id, node, db_now() + QUESTION_PATIENCE_S * SECOND / MICROSECOND, spec);
    char task[ID_SIZE + 8];
    snprintf(task, sizeof(task), "history-%s", id);
    error = error ?: nodes_wake(db, names) ?: await_answer(db, node, task, answer);
    // The second half is for those whose replica died.
    error_free(db_run(db, NULL, "DELETE FROM questions WHERE id = $1 OR deadline_us < $2", "sI",
                      task, db_now() - 60 * SECOND / MICROSECOND));
    if (error)
        error_free(nodes_wake(db, names)); // to cancel it
    return error;
}

struct error *ask_history(struct call *call)
{
    const char *node = call->ids[0];
    SCOPED(request) struct request *request = NULL;
    const struct route *route;
    SCOPED(json_t) json_t *answer = NULL;
    struct error *error;
    if ((error = check_node_wide(call)) || (error = request_parse(call->rest, &request)) ||
        (error = check_node(call->db, node)) || (error = question_route(request, &route)))
        return error;
    SCOPED(json_t) json_t *spec = json_pack("{ss}", "target", request->key);
    if (!spec)
        return error_no_memory();
    error = ++waiting > MOST_WAITING
                ? error_new(ERROR_BUSY, "%d questions wait for their nodes; ask again later",
                            MOST_WAITING)
                : ask(call->db, node, spec, &answer);
    waiting--;
    return error ?: relay(call, request, answer);
}

struct error *take_history_answer(struct call *call)
{
    const char *status = request_text(call->query, "status") ?: "";
    // Never one such as 401, which would pass for the console's own.
    if (!is_listed(status, strlen(status), "200 400 404 500 503"))
        return error_new(ERROR_USAGE, "status takes 200, 400, 404, 500 or 503");
    SCOPED(memory) char *text = malloc(call->size / 3 * 4 + 5);
    if (!text)
        return error_no_memory();
    EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)call->bytes, (int)call->size);
    int64_t changed;
    struct error *error =
        db_run(call->db, &changed,
               "UPDATE questions SET status = $3, answer = $4 WHERE id = $1 AND node = $2", "ssIs",
               call->ids[0], call->caller.node, (json_int_t)strtol(status, NULL, 10), text);
    return error || changed ? error
                            : error_new(ERROR_NOT_FOUND, "nobody waits for that answer; drop it");
}

struct error *offer_questions(struct db *db, struct task_offer *offer)
{
    SCOPED(json_t) json_t *rows = NULL;
    SCOPED(json_t) json_t *wanted = json_object();
    struct error *error = db_rows(db, &rows,
                                  "SELECT id, spec_json, is_taken FROM questions "
                                  "WHERE node = $1 AND status IS NULL AND deadline_us > $2",
                                  "sI", offer->node, db_now());
    for (size_t i = 0; i < json_array_size(rows) && !error; i++) {
        const json_t *row = json_array_get(rows, i);
        const char *id = json_text(row, "id");
        json_object_set_new(wanted, id, json_true());
        if (json_object_get(offer->running, id))
            continue;
        json_array_append_new(offer->tasks,
                              json_pack("{ss ss sI sO}", "id", id, "type", "history", "start_us",
                                        db_now(), "spec", json_object_get(row, "spec")));
        if (!json_whole(row, "is_taken"))
            error = db_run(db, NULL, "UPDATE questions SET is_taken = 1 WHERE id = $1", "s", id);
    }
    const char *id;
    json_t *unused;
    json_object_foreach ((json_t *)offer->running, id, unused) {
        if (!error && starts_with(id, "history-") && !json_object_get(wanted, id))
            json_array_append_new(offer->cancelled, json_string(id));
    }
    return error;
}
