#include "agent/uplink.h"

#include "agent/durable.h"
#include "agent/server_clock.h"
#include "base/lock.h"
#include "base/vector.h"
#include "console/access/secret.h"
#include "console/client.h"

#define TOKEN_FILE "token.json"
// A secret is on disk before the server hears of it, so that a lost answer loses nothing.
#define OFFER_FILE "token-offered.json"
#define PATIENCE (45 * SECOND) // longer than a poll waits
#define MOST_VALUES 250000     // 60 MB at worst
#define HTTP_FORBIDDEN 403

struct uplink {
    const struct agent_options *options;
    pthread_mutex_t lock;
    VECTOR(struct console_client) idle;
    char token[260];
    struct server_clock clock;
};

static struct console_client client_of(const struct agent_options *options)
{
    return (struct console_client){.server = options->server,
                                   .token_file = options->token_file,
                                   .given_token = options->given_token,
                                   .ca_file = options->ca_file,
                                   .allows_http = options->allows_http,
                                   .patience = PATIENCE,
                                   .most_values = MOST_VALUES};
}

static struct error *borrow(struct uplink *uplink, struct console_client *client)
{
    HOLD(&uplink->lock);
    bool has_idle = uplink->idle.count;
    *client = has_idle ? uplink->idle.items[--uplink->idle.count] : client_of(uplink->options);
    client->token.size = 0;
    client->status = 0;
    buffer_text(&client->token, uplink->token);
    return has_idle ? NULL : console_client_open_bare(client);
}

static void give_back(struct uplink *uplink, struct console_client *client)
{
    HOLD(&uplink->lock);
    if (!client->http || !vector_push(&uplink->idle, *client))
        scoped_console_client(client);
}

struct error *uplink_open(struct agent *agent)
{
    if (!(agent->uplink = malloc(sizeof(*agent->uplink))))
        return error_no_memory();
    *agent->uplink = (struct uplink){.options = agent->options, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct console_client client;
    struct error *error = borrow(agent->uplink, &client);
    if (!error && client.ca_file && access(client.ca_file, R_OK) != 0)
        error = error_new(ERROR_USAGE, "cannot read '%s': %m; give --ca-file a PEM certificate",
                          client.ca_file);
    give_back(agent->uplink, &client);
    return error;
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    VECTOR_EACH (client, &uplink->idle)
        scoped_console_client(client);
    vector_free(&uplink->idle);
    free(uplink);
}

/** NULL unless it is a token of this node. */
static const char *token_in(const struct agent *agent, const json_t *file)
{
    const char *token = json_text(file, "token");
    return token && secret_is_valid(token) && json_has_text(file, "node", agent_node(agent)) ? token
                                                                                             : NULL;
}

static void use_token(struct uplink *uplink, const char *token)
{
    HOLD(&uplink->lock);
    snprintf(uplink->token, sizeof(uplink->token), "%s", token);
}

bool uplink_has_token(struct uplink *uplink)
{
    HOLD(&uplink->lock);
    return *uplink->token;
}

struct error *uplink_find_token(struct agent *agent)
{
    SCOPED(json_t) json_t *file = durable_read(agent_data(agent), TOKEN_FILE);
    use_token(agent->uplink, token_in(agent, file) ?: "");
    SCOPED(console_client) struct console_client joiner = client_of(agent->options);
    return token_in(agent, file) ? NULL : console_client_read_token(&joiner);
}

static struct error *retryable(struct error *error, long status)
{
    if (error && (!status || status >= 500 || status == HTTP_UNAUTHORIZED))
        error->code = ERROR_BUSY;
    return error;
}

static struct error *find_offer(const struct agent *agent, json_t **offer)
{
    *offer = durable_read(agent_data(agent), OFFER_FILE);
    if (token_in(agent, *offer))
        return NULL;
    json_decref(TAKE(*offer));
    char secret[SECRET_SIZE];
    struct error *error = secret_new(secret);
    if (error)
        return error;
    *offer = json_pack("{ss ss}", "node", agent_node(agent), "token", secret);
    return durable_write(agent_data(agent), OFFER_FILE, *offer);
}

struct error *uplink_join(struct agent *agent, long *status)
{
    SCOPED(console_client) struct console_client joiner = client_of(agent->options);
    joiner.is_cancelled = agent->options->ending;
    SCOPED(json_t) json_t *offer = NULL;
    SCOPED(error) struct error *error = console_client_open(&joiner);
    if (error)
        return error_new(ERROR_PERMISSION, "this node must join again, but %s", error->message);
    if ((error = find_offer(agent, &offer)))
        return TAKE(error);
    error = console_ask(&joiner, "POST", "agent/join", offer, NULL);
    *status = joiner.status;
    if (joiner.status == HTTP_UNAUTHORIZED || joiner.status == HTTP_FORBIDDEN)
        return error_new(ERROR_PERMISSION,
                         "the server refuses the join token (%s); give the agent a live token of "
                         "the role join",
                         error->message);
    if (error && error->code != ERROR_USAGE) // the name may come free, or the proxy find the server
        error->code = ERROR_BUSY;
    if (error || (error = durable_rename(agent_data(agent), OFFER_FILE, TOKEN_FILE)))
        return TAKE(error);
    use_token(agent->uplink, json_text(offer, "token"));
    return NULL;
}

static struct error *send_bytes(struct console_client *client, const struct exchange *exchange,
                                json_t **out)
{
    static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};
    SCOPED(http_answer) struct http_answer answer = {0};
    struct error *error = console_send(client, exchange->path,
                                       (struct http_request){.method = exchange->method,
                                                             .headers = headers,
                                                             .body = exchange->bytes,
                                                             .size = exchange->size},
                                       &answer);
    if (!error)
        error_free(console_read_json(client, &answer, out));
    return error;
}

static void note_time(struct uplink *uplink, int64_t sent, const json_t *answer)
{
    int64_t received = clock_now();
    HOLD(&uplink->lock);
    server_clock_note(&uplink->clock, sent, json_whole(answer, "now_us"), received);
}

struct error *uplink_exchange(struct uplink *uplink, struct exchange *exchange, json_t **answer)
{
    struct console_client client;
    SCOPED(json_t) json_t *got = NULL;
    struct error *error = borrow(uplink, &client);
    client.is_cancelled = exchange->is_cancelled;
    int64_t sent = clock_now();
    if (!error && !client.token.size)
        error = error_new(ERROR_BUSY, "this node has not joined");
    if (!error)
        error = exchange->bytes
                    ? send_bytes(&client, exchange, &got)
                    : console_ask(&client, exchange->method, exchange->path, exchange->body, &got);
    note_time(uplink, sent, got);
    exchange->status = client.status;
    give_back(uplink, &client);
    if (answer)
        *answer = TAKE(got);
    return retryable(error, exchange->status);
}

struct error *agent_ask(struct agent *agent, const char *method, const char *path,
                        const json_t *body, json_t **answer)
{
    struct exchange exchange = {method, path, body, .is_cancelled = &agent->is_ending};
    return uplink_exchange(agent->uplink, &exchange, answer);
}

struct error *agent_send(struct agent *agent, const char *method, const char *path,
                         const void *body, size_t size, json_t **answer)
{
    struct exchange exchange = {method, path, .bytes = body ?: "", .size = size,
                                .is_cancelled = &agent->is_ending};
    return uplink_exchange(agent->uplink, &exchange, answer);
}

bool uplink_wants_time(struct uplink *uplink)
{
    HOLD(&uplink->lock);
    return server_clock_is_vague(&uplink->clock);
}

int64_t agent_clock_offset(struct agent *agent)
{
    HOLD(&agent->uplink->lock);
    return server_clock_offset(&agent->uplink->clock, clock_read(CLOCK_REALTIME) - clock_now());
}
