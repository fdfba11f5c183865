#include "console/client.h"

#include <errno.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/json_count.h"

#define ANSWER_PATIENCE (120 * SECOND)

struct error *console_client_read_token(struct console_client *client)
{
    client->token.size = 0;
    char line[512] = "";
    if (client->token_file) {
        SCOPED(file) FILE *file = fopen(client->token_file, "re");
        if (!file)
            return error_os(errno, "cannot read the token in '%s'", client->token_file);
        if (!fgets(line, sizeof(line), file))
            *line = '\0';
    } else {
        snprintf(line, sizeof(line), "%s", client->given_token ?: getenv("GPUTAP_TOKEN") ?: "");
    }
    const char *token = line + strspn(line, " \t\xef\xbb\xbf");
    buffer_append(&client->token, token, strcspn(token, " \t\r\n"));
    return client->token.size
               ? NULL
               : error_new(ERROR_USAGE, "there is no token; set GPUTAP_TOKEN, or "
                                        "name a file that has one with --token-file");
}

static bool is_on_loopback(const char *authority)
{
    SCOPED(memory) char *copy = strndup(authority, strcspn(authority, "/?#"));
    struct address address;
    return copy && address_parse(copy, &address) && host_is_loopback(address.host);
}

struct error *console_client_open_bare(struct console_client *client)
{
    const char *server = client->server ?: getenv("GPUTAP_SERVER");
    client->ca_file = client->ca_file ?: getenv("GPUTAP_CA_FILE");
    if (!server || !*server)
        return error_new(ERROR_USAGE, "name the console with --server URL, or in GPUTAP_SERVER");
    bool is_plain = strncasecmp(server, "http://", 7) == 0;
    if (!is_plain && strncasecmp(server, "https://", 8) != 0)
        return error_new(ERROR_USAGE, "--server takes a URL, such as https://gputap.example:8443");
    if (is_plain && !client->allows_http && !is_on_loopback(server + 7))
        return error_new(ERROR_USAGE, "over http the token would travel unencrypted; use https, or "
                                      "--allow-http on a network that you trust");
    size_t size = strcspn(server, "?#");
    while (server[size - 1] == '/')
        size--;
    buffer_append(&client->base, server, size);
    return http_client_open(&client->http);
}

struct error *console_client_open(struct console_client *client)
{
    return console_client_open_bare(client) ?: console_client_read_token(client);
}

void scoped_console_client(struct console_client *client)
{
    http_client_close(client->http);
    buffer_free(&client->base);
    buffer_free(&client->token);
}

const char *console_path(struct buffer *out, const char *pattern, const char *const *names)
{
    out->size = 0;
    for (const char *gap; (gap = strstr(pattern, "{}")); pattern = gap + 2) {
        buffer_append(out, pattern, gap - pattern);
        http_escape(out, *names++);
    }
    buffer_text(out, pattern);
    return buffer_string(out);
}

struct error *console_read_json(const struct console_client *client, struct http_answer *answer,
                                json_t **out)
{
    const char *text = buffer_string(&answer->body);
    if (client->most_values && json_count_values(text, answer->body.size) > client->most_values)
        return error_new(ERROR_FORMAT,
                         "the answer has over %zu values; check that --server names a gputap "
                         "console",
                         client->most_values);
    *out = answer->body.size ? json_loads(text, 0, NULL) : NULL;
    return *out || !answer->body.size
               ? NULL
               : error_new(ERROR_FORMAT, "the answer is not JSON; check that --server names a "
                                         "gputap console");
}

static struct error *refusal(const struct console_client *client, struct http_answer *answer)
{
    SCOPED(json_t) json_t *body = NULL;
    error_free(console_read_json(client, answer, &body));
    const char *words = json_text(body, "error");
    enum error_code code = answer->status == 404                            ? ERROR_NOT_FOUND
                           : answer->status == 400                          ? ERROR_USAGE
                           : answer->status >= 502 || answer->status == 429 ? ERROR_BUSY
                                                                            : ERROR_FAILED;
    if (!words && code == ERROR_BUSY)
        return error_new(code,
                         "a proxy answers with status %ld; check that the server behind it runs",
                         answer->status);
    return words ? error_new(code, "%s", words)
                 : error_new(ERROR_FAILED,
                             "the server answers with status %ld; check that --server names a "
                             "gputap console",
                             answer->status);
}

struct error *console_send(struct console_client *client, const char *path,
                           struct http_request request, struct http_answer *answer)
{
    SCOPED(buffer) struct buffer url = {0};
    buffer_printf(&url, "%s/api/v1/%s", buffer_string(&client->base), path);
    if (url.failed)
        return error_no_memory();
    request.url = buffer_string(&url);
    request.bearer = buffer_string(&client->token);
    request.ca_file = client->ca_file;
    request.is_direct = is_on_loopback(strstr(request.url, "://") + 3);
    request.patience = client->patience ?: ANSWER_PATIENCE;
    request.is_cancelled = client->is_cancelled;
    struct error *error = http_ask(client->http, &request, answer);
    client->status = error ? 0 : answer->status;
    return error ?: answer->status / 100 == 2 ? NULL : refusal(client, answer);
}

struct error *console_ask(struct console_client *client, const char *method, const char *path,
                          const json_t *body, json_t **out)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    SCOPED(memory) char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    if (body && !text)
        return error_no_memory();
    SCOPED(http_answer) struct http_answer answer = {0};
    struct http_request request = {
        .method = method, .headers = headers, .body = text, .size = text ? strlen(text) : 0};
    struct error *error = console_send(client, path, request, &answer);
    return error || !out ? error : console_read_json(client, &answer, out);
}
