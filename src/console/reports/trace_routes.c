// The API of `gputap view`, for one record.
#include "base/clock.h"
#include "console/reports/reports.h"
#include "console/reports/viewers.h"
#include "server/routes.h"

#define PATIENCE_FOR_STATUS SECOND
#define PATIENCE_FOR_OPENING (20 * SECOND)
#define PATIENCE_FOR_QUERY (30 * SECOND)
#define PATIENCE_FOR_ANSWER (120 * SECOND)
#define MOST_QUERIES 3 // since each may hold a worker for all of its patience

static struct error *answer_unopened(struct call *call, const struct error *failure)
{
    struct viewing viewing = {.name = call->ids[0], .failure = failure ? failure->message : NULL};
    SCOPED(buffer) struct buffer status = {0};
    viewing_status(&viewing, NULL, &status);
    return status.failed
               ? error_no_memory()
               : call_answer_bytes(call, 200, "application/json", status.data, status.size);
}

static struct error *relay(struct call *call, const json_t *record, const struct route *route,
                           const struct request *request, const char *body)
{
    bool is_status = route->class == ROUTE_INSTANT, is_query = route->class == ROUTE_QUERY;
    SCOPED(viewer) struct viewer *viewer = NULL;
    const struct reader *reader = NULL;
    SCOPED(error)
    struct error *error =
        viewer_borrow(call->console, call->db, record, &viewer)
            ?: viewer_await(viewer, is_status ? PATIENCE_FOR_STATUS : PATIENCE_FOR_OPENING,
                            &reader);
    if (!reader && is_status) // the page asks on while it is loading
        return answer_unopened(call, error && error->code != ERROR_BUSY ? error : NULL);
    if (!reader)
        return TAKE(error)
                   ?: error_new(ERROR_BUSY,
                                "the trace is being read; ask again when status is ready");
    struct question question = {.target = request->key,
                                .body = body,
                                .patience = is_query ? PATIENCE_FOR_QUERY : PATIENCE_FOR_ANSWER,
                                .is_abandoned = &call->query->abandoned};
    SCOPED(buffer) struct buffer answer = {0};
    error = reader_ask(reader, &question, &answer);
    if (question.was_ignored && !is_query) // only a query stops when its asker leaves
        viewer_retire(viewer);
    return TAKE(error)
               ?: call_answer_bytes(call, 200, answer_type_for(request), answer.data, answer.size);
}

/** `body` is NULL unless it was posted. */
static struct error *serve(struct call *call, const char *body)
{
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(request) struct request *request = NULL;
    const struct route *route = NULL;
    struct error *error = find_completed(call, &record) ?: request_parse(call->rest, &request) ?: route_find(request, &route);
    if (error)
        return error;
    if ((route->class == ROUTE_QUERY) != (body != NULL))
        return call_answer(
            call, 405,
            json_pack("{ss}", "error", body ? "use GET for this path" : "use POST for this path"));
    return relay(call, record, route, request, body ?: "");
}

struct error *handle_trace(struct call *call)
{
    return serve(call, NULL);
}

struct error *handle_query(struct call *call)
{
    static _Atomic int queries;
    const char *sql = call->bytes ?: "";
    if (strlen(sql) != call->size)
        return error_new(ERROR_USAGE, "the body holds a NUL; send it as UTF-8");
    struct error *error =
        atomic_fetch_add(&queries, 1) >= MOST_QUERIES
            ? error_new(ERROR_BUSY, "%d queries are running; ask again later", MOST_QUERIES)
            : serve(call, sql);
    queries--;
    return error;
}
