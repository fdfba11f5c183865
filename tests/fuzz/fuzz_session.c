// The input is a request to a session, a reply from one, and a session's name.
#include "record/session/folder.h"
#include "record/session/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_same(const struct buffer *first, const struct buffer *second)
{
    if (first->size != second->size || memcmp(first->data, second->data, first->size) != 0)
        abort();
}

static bool rewrite_request(const struct buffer *bytes, struct buffer *out)
{
    SCOPED(session_request) struct session_request request = {0};
    SCOPED(error) struct error *error = session_request_decode(bytes, &request);
    if (error)
        return false;
    if (request.options.items[request.options.count] ||
        request.environment.items[request.environment.count])
        abort();
    session_request_encode(&request, out);
    return true;
}

static bool rewrite_reply(const struct buffer *bytes, struct buffer *out)
{
    SCOPED(session_reply) struct session_reply reply = {0};
    SCOPED(error) struct error *error = session_reply_decode(bytes, &reply);
    if (!error)
        session_reply_encode(&reply, out);
    return !error;
}

static void check_round_trip(bool (*rewrite)(const struct buffer *, struct buffer *),
                             const struct buffer *bytes)
{
    SCOPED(buffer) struct buffer once = {0}, twice = {0};
    if (!rewrite(bytes, &once))
        return;
    if (!rewrite(&once, &twice))
        abort();
    require_same(&once, &twice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer bytes = {.data = (uint8_t *)data, .size = size};
    check_round_trip(rewrite_request, &bytes);
    check_round_trip(rewrite_reply, &bytes);

    SCOPED(memory) char *name = strndup(size ? (const char *)data : "", size);
    SCOPED(error) struct error *error = session_name_check(name);
    if (!error && (strchr(name, '/') || *name == '.' || strlen(name) > LONGEST_SESSION_NAME))
        abort();
    return 0;
}
