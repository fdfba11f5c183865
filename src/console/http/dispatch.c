// What a worker does with an exchange: who asks, whether they may, the handler, the audit log.
#include <stdatomic.h>

#include "base/clock.h"
#include "console/access/audit.h"
#include "console/http/gate.h"
#include "console/http/parking.h"
#include "console/http/site.h"

#define MOST_JSON_BYTES (1 << 20)

static int status_of(const struct error *error)
{
    switch (error->code) {
    case ERROR_USAGE:
    case ERROR_FORMAT:
        return HTTP_BADREQUEST;
    case ERROR_PERMISSION:
        return STATUS_FORBIDDEN;
    case ERROR_NOT_FOUND:
        return HTTP_NOTFOUND;
    case ERROR_UNSUPPORTED:
        return STATUS_CONFLICT;
    case ERROR_BUSY:
        return HTTP_SERVUNAVAIL;
    default:
        return HTTP_INTERNAL;
    }
}

static void log_error(const struct exchange *exchange, const struct error *error)
{
    exchange->call.console->say("%s %.*s: %s", exchange->method,
                                (int)MIN(strcspn(exchange->target, "?"), 200), exchange->target,
                                error->message);
}

/** In an outage, every request of a fleet fails. */
static bool is_first_this_second(void)
{
    static _Atomic int64_t last;
    int64_t now = clock_now() / SECOND;
    return atomic_exchange(&last, now) != now;
}

static void refuse_for(struct exchange *exchange, const struct error *error)
{
    int status = status_of(error);
    bool is_withheld = exchange->identity.token
                           ? error->is_private && exchange->call.caller.role != TOKEN_ADMIN
                           : status >= HTTP_INTERNAL;
    if (status == HTTP_INTERNAL || (is_withheld && is_first_this_second()))
        log_error(exchange, error);
    exchange_refuse(exchange, status, "%s",
                    is_withheld ? "the console cannot use its database or its files; ask again "
                                  "later, or see the server's log"
                                : error->message);
}

static struct error *parse_json(struct call *call)
{
    json_error_t why;
    call->body = call->size ? json_loadb(call->bytes, call->size, JSON_REJECT_DUPLICATES, &why)
                            : json_object();
    if (!call->body && call->size)
        return error_new(ERROR_USAGE, "the body is not JSON: %s, at byte %d", why.text,
                         why.position);
    return json_is_object(call->body) ? NULL
                                      : error_new(ERROR_USAGE, "the body must be a JSON object");
}

static struct error *read_body(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    if (call->bytes) // it has been parked
        return NULL;
    enum body_kind kind = exchange->match.endpoint->body;
    size_t most = kind == BODY_BYTES ? PART_SIZE : MOST_JSON_BYTES;
    call->size = evbuffer_get_length(exchange->input);
    if (call->size > most) {
        exchange_refuse(exchange, HTTP_ENTITYTOOLARGE,
                        "the body has %zu bytes; send at most %zu MiB", call->size, most >> 20);
        return NULL;
    }
    if (evbuffer_add(exchange->input, "", 1) != 0 ||
        !(call->bytes = (const char *)evbuffer_pullup(exchange->input, -1)))
        return error_no_memory();
    return kind == BODY_JSON ? parse_json(call) : NULL;
}

static struct error *read_piece(struct exchange *exchange)
{
    struct reply *reply = &exchange->reply;
    struct error *error =
        reply->download.next(exchange->call.console, reply->download.state, &reply->body);
    reply->sent += reply->body.size;
    if (error || reply->body.failed)
        return error ?: error_no_memory();
    if (reply->body.size ? reply->sent > reply->download.size : reply->sent < reply->download.size)
        return error_new(ERROR_FAILED, "the stored file does not have its recorded size");
    return NULL;
}

static struct error *run_handler(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    struct error *error = read_body(exchange);
    if (error || exchange->reply.status || (error = exchange->match.endpoint->handle(call)))
        return error;
    if (exchange->reply.status)
        free(TAKE(exchange->parking.key));
    else if (!exchange->parking.key)
        exchange->reply.status = HTTP_NOCONTENT;
    // A download that cannot begin still gets a status that says so.
    return exchange->reply.download.next ? read_piece(exchange) : NULL;
}

static void refuse_path(struct exchange *exchange)
{
    if (*exchange->match.allowed)
        exchange_refuse(exchange, HTTP_BADMETHOD, "use %s for this path", exchange->match.allowed);
    else
        exchange_refuse(exchange, HTTP_NOTFOUND,
                        "there is no such path; " API_PREFIX "openapi.json lists them");
}

static struct error *dispatch(struct exchange *exchange)
{
    const struct endpoint *endpoint = exchange->match.endpoint;
    if (endpoint && site_is_open(endpoint))
        return run_handler(exchange);
    struct error *error = gate_identify(exchange);
    if (error || exchange->reply.status)
        return error;
    if (!endpoint) {
        refuse_path(exchange);
        return NULL;
    }
    // First the entry, so that nothing happens without one.
    if (endpoint->action && !*exchange->audit_id &&
        (error = audit_begin(&exchange->call, endpoint->action)))
        return error;
    return gate_authorize(exchange) ?: run_handler(exchange);
}

void exchange_work(struct exchange *exchange, struct db *db)
{
    struct call *call = &exchange->call;
    if (exchange->reply.has_begun) {
        SCOPED(error) struct error *error = read_piece(exchange);
        if ((exchange->reply.has_failed = error))
            log_error(exchange, error);
        return;
    }
    call->db = db;
    call->query = exchange->query;
    call->rest = exchange->match.rest;
    memcpy(call->ids, exchange->match.ids, sizeof(call->ids));
    parking_prepare(exchange);
    SCOPED(error) struct error *error = dispatch(exchange);
    if (error)
        refuse_for(exchange, error);
    SCOPED(error)
    struct error *unrecorded =
        *exchange->audit_id && exchange->reply.status ? audit_end(call) : NULL;
    if (unrecorded)
        log_error(exchange, unrecorded);
}
