// Filling in a reply.
#include <stdarg.h>

#include "console/http/exchange.h"
#include "server/routes.h"

void reply_clear(struct reply *reply)
{
    if (reply->download.end)
        reply->download.end(reply->download.state);
    reply->download = (struct download){0};
    reply->status = 0;
    *reply->type = '\0';
    buffer_free(&reply->body);
    evhttp_clear_headers(&reply->headers);
}

static struct buffer *begin(struct reply *reply, int status, const char *type)
{
    reply_clear(reply);
    reply->status = status;
    snprintf(reply->type, sizeof(reply->type), "%s", type ?: "");
    return &reply->body;
}

void exchange_refuse(struct exchange *exchange, int status, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    free(TAKE(exchange->parking.key));
    answer_with_error(message, begin(&exchange->reply, status, JSON_TYPE));
}

struct error *call_answer(struct call *call, int status, json_t *value)
{
    SCOPED(json_t) json_t *owned = value;
    struct buffer *body = begin(call->reply, status, JSON_TYPE);
    json_print(body, value, JSON_COMPACT | JSON_ENCODE_ANY);
    buffer_text(body, "\n");
    return body->failed ? error_no_memory() : NULL;
}

struct error *call_answer_bytes(struct call *call, int status, const char *type, const void *data,
                                size_t size)
{
    struct buffer *body = begin(call->reply, status, type);
    buffer_append(body, data, size);
    return body->failed ? error_no_memory() : NULL;
}

struct error *call_answer_download(struct call *call, const struct download *download)
{
    begin(call->reply, HTTP_OK, "application/octet-stream");
    call->reply->download = *download;
    SCOPED(memory) char *name = evhttp_uriencode(download->name, -1, false);
    SCOPED(buffer) struct buffer value = {0};
    buffer_printf(&value, "attachment; filename=\"%s\"; filename*=UTF-8''%s", name ?: "",
                  name ?: "");
    evhttp_add_header(&call->reply->headers, "Content-Disposition", buffer_string(&value));
    return name && !value.failed ? NULL : error_no_memory();
}
