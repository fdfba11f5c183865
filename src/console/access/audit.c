#include "console/access/audit.h"

#include "base/utf8.h"
#include "console/access/paging.h"
#include "console/http/exchange.h"

#define MOST_SUBJECT_BYTES 256

static const char *subject_of(const struct call *call, struct buffer *out)
{
    const char *subject = *call->subject ? call->subject : call->ids[0];
    if (!subject)
        return NULL;
    utf8_append_repaired(out, subject, MOST_SUBJECT_BYTES);
    return buffer_string(out);
}

struct error *audit_begin(struct call *call, const char *action)
{
    struct exchange *exchange = exchange_of(call);
    SCOPED(buffer) struct buffer subject = {0};
    db_new_id(exchange->audit_id);
    struct error *error =
        db_run(call->db, NULL,
               "INSERT INTO audit (id, time_us, author, token, action, subject, address)"
               " VALUES ($1, $2, $3, $4, $5, $6, $7)",
               "sIs?s?ss?s", exchange->audit_id, db_now(), call->caller.name,
               json_text(exchange->identity.token, "id"), action, subject_of(call, &subject),
               exchange->address);
    if (error)
        *exchange->audit_id = '\0';
    return error;
}

struct error *audit_end(struct call *call)
{
    SCOPED(buffer) struct buffer subject = {0};
    return db_run(call->db, NULL, "UPDATE audit SET status = $1, subject = $2 WHERE id = $3",
                  "is?s", call->reply->status, subject_of(call, &subject),
                  exchange_of(call)->audit_id);
}

struct error *handle_audit(struct call *call)
{
    if (call->caller.namespaces)
        return error_new(ERROR_PERMISSION, "the audit log tells of all namespaces; use a token "
                                           "that is not limited to some");
    struct paging paging;
    json_t *rows = NULL;
    return paging_read(call, &paging)
               ?: db_rows(call->db, &rows,
                          "SELECT id, time_us, author, token AS token_id, action, subject, status,"
                          " address FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
                          "sI", paging.before, (json_int_t)paging.limit)
               ?: call_answer(call, HTTP_OK, rows);
}
