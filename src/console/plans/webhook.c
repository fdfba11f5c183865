#include "console/plans/webhook.h"

#include <openssl/hmac.h>

#include "base/clock.h"
#include "base/hex.h"
#include "base/http_client.h"
#include "base/metric.h"
#include "base/utf8.h"
#include "console/plans/stalls.h"

#define US(time) ((json_int_t)((time) / MICROSECOND))
#define PATIENCE (10 * SECOND)
#define LEASE (20 * SECOND)
#define LONGEST_PAUSE (600 * SECOND)
#define LONGEST_EFFORT (86400 * SECOND)
#define MOST_ROWS 20

/** Slack reads <...> as a link or a mention, and other chats do so with @everyone. */
static void append_escaped(struct buffer *out, const char *text)
{
    SCOPED(buffer) struct buffer cut = {0};
    utf8_append_repaired(&cut, text ?: "", 600);
    for (const char *next = buffer_string(&cut); *next; next++) {
        const char *instead = *next == '&'                 ? "&amp;"
                              : *next == '<'               ? "&lt;"
                              : *next == '>'               ? "&gt;"
                              : *next == '@'               ? "@\u200b"
                              : (unsigned char)*next < ' ' ? " "
                                                           : NULL;
        instead ? buffer_text(out, instead) : buffer_append(out, next, 1);
    }
}

static json_t *first_rows(const json_t *rows)
{
    json_t *first = json_array();
    for (size_t i = 0; i < MIN(json_array_size(rows), MOST_ROWS); i++)
        json_array_append(first, json_array_get(rows, i));
    return first;
}

struct error *webhook_queue(struct console *console, struct db *db, const json_t *record,
                            const json_t *report)
{
    const char *id = json_text(record, "id");
    const json_t *stall = json_object_get(record, "stall");
    const char *verdict = json_text(report, "verdict") ?: "unknown";
    const json_t *first = json_array_get(json_object_get(stall, "reports"), 0);
    const char *conclusion = json_text(report, "conclusion") ?: json_text(first, "title");
    SCOPED(buffer) struct buffer link = {0};
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&link, "%s/records/%s/", console->url, id);
    buffer_text(&text, "gputap: ");
    append_escaped(&text, json_text(stall, "job"));
    buffer_text(&text, " has stalled (");
    append_escaped(&text, verdict);
    buffer_text(&text, "). ");
    append_escaped(&text, conclusion);
    buffer_printf(&text, " %s", buffer_string(&link));
    // clang-format off
    SCOPED(json_t) json_t *message = json_pack("{ss ss ss ss ss? sI sO? sO? ss ss? so so so sI}",
        "text", buffer_string(&text),
        "event", "stall",
        "record", id,
        "link", buffer_string(&link),
        "status", json_text(record, "status"),
        "time_us", json_whole(stall, "time_us"),
        "job", json_object_get(stall, "job"),
        "namespace", json_object_get(stall, "namespace"),
        "verdict", verdict,
        "conclusion", conclusion,
        "culprits", first_rows(json_object_get(report, "culprits")),
        "reports", first_rows(json_object_get(stall, "reports")),
        "ended", first_rows(json_object_get(record, "ended")),
        "node_count", json_whole(record, "node_count"));
    // clang-format on
    if (!message)
        return error_no_memory();
    return db_run(db, NULL,
                  "INSERT INTO webhooks (record, created_us, body, status, due_us) "
                  "VALUES ($1, $2, $3, 'pending', $2) ON CONFLICT DO NOTHING",
                  "sIO", id, db_now(), message);
}

static void sign(const char *secret, json_int_t seconds, const char *body, struct buffer *header)
{
    SCOPED(buffer) struct buffer message = {0};
    buffer_printf(&message, "%lld.%s", seconds, body);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    HMAC(EVP_sha256(), secret, (int)strlen(secret), message.data, message.size, digest, &size);
    char hex[2 * EVP_MAX_MD_SIZE + 1];
    buffer_printf(header, "X-Gputap-Signature: t=%lld,sha256=%s", seconds,
                  hex_spell(digest, size, hex));
}

static struct error *post(const char *url, const char *body)
{
    const char *secret = getenv("GPUTAP_WEBHOOK_SECRET");
    SCOPED(buffer) struct buffer signature = {0};
    if (secret && *secret)
        sign(secret, db_now() / US(SECOND), body, &signature);
    const char *const headers[] = {"Content-Type: application/json",
                                   signature.size ? buffer_string(&signature) : NULL, NULL};
    struct http_request request = {.method = "POST",
                                   .url = url,
                                   .headers = headers,
                                   .body = body,
                                   .size = strlen(body),
                                   .patience = PATIENCE,
                                   .most_bytes = 1 << 20};
    SCOPED(http_client) struct http_client *client = NULL;
    SCOPED(http_answer) struct http_answer answer = {0};
    struct error *error = http_client_open(&client) ?: http_ask(client, &request, &answer);
    if (error || answer.status / 100 == 2)
        return error;
    return error_new(ERROR_FAILED, "the receiver answered with status %ld; check --webhook",
                     answer.status);
}

static struct error *deliver(struct console *console, struct db *db, const json_t *row)
{
    const char *id = json_text(row, "record");
    json_int_t attempts = json_whole(row, "attempts");
    SCOPED(error) struct error *failure = post(console->options.webhook, json_text(row, "body"));
    bool gives_up = db_now() > json_whole(row, "created_us") + US(LONGEST_EFFORT);
    const char *status = !failure ? "delivered" : gives_up ? "failed" : "pending";
    if (failure)
        console->say("gputap: the webhook of record %s failed: %s", id, failure->message);
    // The cause may name the receiver, which is not for every viewer to know.
    const char *reason = "the receiver did not accept it; the server's log has the cause";
    json_int_t pause = US(MIN(SECOND << MIN(attempts - 1, 20), LONGEST_PAUSE));
    return db_run(db, NULL,
                  "UPDATE webhooks SET status = $2, due_us = $3, reason = $4"
                  " WHERE record = $1 AND status = 'pending'",
                  "ssIs?", id, status, db_now() + pause, failure ? reason : NULL)
               ?: stall_annotate(db, id);
}

struct error *webhooks_deliver(struct console *console, struct db *db)
{
    while (console->options.webhook) {
        SCOPED(json_t) json_t *due = NULL;
        SCOPED(json_t) json_t *claimed = NULL;
        struct error *error = db_row(db, &due,
                                     "SELECT record FROM webhooks WHERE status = 'pending' "
                                     "AND due_us <= $1 ORDER BY due_us LIMIT 1",
                                     "I", db_now());
        if (error || !due)
            return error;
        error = db_row(db, &claimed,
                       "UPDATE webhooks SET due_us = $3, attempts = attempts + 1 "
                       "WHERE record = $1 AND status = 'pending' AND due_us <= $2 "
                       "RETURNING record, created_us, body, attempts",
                       "sII", json_text(due, "record"), db_now(), db_now() + US(LEASE));
        if (error || (claimed && (error = deliver(console, db, claimed))))
            return error;
    }
    return NULL;
}

struct error *webhooks_measure(struct db *db, struct buffer *out)
{
    static const char *const statuses[] = {"pending", "delivered", "failed"};
    metric_describe(out, "gputap_webhooks", "gauge",
                    "Calls of the webhook, for the records that are kept.");
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        SCOPED(json_t) json_t *row = NULL;
        struct error *error = db_row(
            db, &row, "SELECT COUNT(*) AS total FROM webhooks WHERE status = $1", "s", statuses[i]);
        if (error)
            return error;
        buffer_printf(out, "gputap_webhooks{status=\"%s\"} %lld\n", statuses[i],
                      json_whole(row, "total"));
    }
    return NULL;
}
