// The connection of the command line, or of an agent, to a console.
#pragma once

#include "base/http_client.h"
#include "base/json.h"

struct console_client {
    const char *server, *token_file, *ca_file; // as given; each may be NULL
    const char *given_token;                   // in place of GPUTAP_TOKEN; may be NULL
    bool allows_http;
    int64_t patience;                 // for an answer; 0 for two minutes
    size_t most_values;               // in an answer's JSON; 0 for any number
    const _Atomic bool *is_cancelled; // may be NULL
    long status;                      // of the last answer; 0 if none came
    struct buffer base, token;
    struct http_client *http;
};

/** Falls back on GPUTAP_SERVER, GPUTAP_TOKEN and GPUTAP_CA_FILE. Contacts nobody. */
struct error *console_client_open(struct console_client *client);
void scoped_console_client(struct console_client *client);

/** Its halves. */
struct error *console_client_open_bare(struct console_client *client);
struct error *console_client_read_token(struct console_client *client);

/** A route under /api/v1/. Each {} in `pattern` is the next of `names`, escaped. */
const char *console_path(struct buffer *out, const char *pattern, const char *const *names);

#define CONSOLE_PATH(out, pattern, ...)                                                            \
    console_path(out, pattern, (const char *const[]){__VA_ARGS__})

/** Fills in the request's URL and credentials. A refusal is an error in the server's words. */
struct error *console_send(struct console_client *client, const char *path,
                           struct http_request request, struct http_answer *answer);

/** *out is NULL for an empty answer. */
struct error *console_read_json(const struct console_client *client, struct http_answer *answer,
                                json_t **out);

/** `body` may be NULL. *out, if wanted, is NULL for an empty answer. */
struct error *console_ask(struct console_client *client, const char *method, const char *path,
                          const json_t *body, json_t **out);
