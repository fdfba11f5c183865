#include "agent/kube/events.h"

#include "base/json_count.h"

#define STATUS_GONE 410

static struct error *not_kubernetes(void)
{
    return error_new(ERROR_FORMAT, "the answer is not Kubernetes's; check --kube-api");
}

static bool note_version(struct events *events, const json_t *object)
{
    const char *version = json_text(json_object_get(object, "metadata"), "resourceVersion");
    if (!version || !*version || strlen(version) >= sizeof(events->version))
        return false;
    snprintf(events->version, sizeof(events->version), "%s", version);
    return true;
}

bool events_is_too_large(const struct buffer *answer)
{
    return answer->size > EVENTS_MOST_BYTES ||
           json_count_values((const char *)answer->data, answer->size) > EVENTS_MOST_VALUES;
}

// Anyone may put \u0000 in a pod, which must not blind us to a whole node. Jansson has no flag that
// allows it in a key, so it is replaced in the text.
static json_t *parse(struct buffer *text)
{
    if (events_is_too_large(text))
        return NULL;
    static const char nul[] = "\\u0000", replacement[] = "\\ufffd";
    for (size_t at = 0; at + strlen(nul) <= text->size; at += text->data[at] == '\\' ? 2 : 1)
        if (memcmp(text->data + at, nul, strlen(nul)) == 0)
            memcpy(text->data + at, replacement, sizeof(replacement) - 1);
    return json_loadb((const char *)text->data, text->size, 0, NULL);
}

struct error *events_read_page(struct events *events, char **next)
{
    SCOPED(json_t) json_t *page = parse(&events->unread);
    const json_t *items = json_object_get(page, "items");
    if (!items || !note_version(events, page))
        return not_kubernetes();
    for (size_t i = 0; i < json_array_size(items); i++)
        events->listener->put(events->listener->context, json_array_get(items, i), false);
    const char *token = json_text(json_object_get(page, "metadata"), "continue") ?: "";
    *next = *token ? strdup(token) : NULL;
    return *token && !*next ? error_no_memory() : NULL;
}

static void read_event(struct events *events)
{
    SCOPED(json_t) json_t *event = parse(&events->unread);
    const json_t *object = json_object_get(event, "object");
    const char *type = json_text(event, "type");
    if (type && strcmp(type, "ERROR") == 0) {
        events->has_expired = json_whole(object, "code") == STATUS_GONE;
        if (!events->has_expired)
            events->error = error_new(ERROR_FAILED, "%.300s", json_text(object, "message") ?: type);
    } else if (!type || !note_version(events, object)) {
        events->error = not_kubernetes();
    } else if (strcmp(type, "BOOKMARK") != 0) {
        events->listener->put(events->listener->context, object, strcmp(type, "DELETED") == 0);
    }
}

bool events_take(void *context, const void *data, size_t size)
{
    struct events *events = context;
    struct buffer *line = &events->unread;
    while (size && !events->error && !events->has_expired) {
        const char *end = memchr(data, '\n', size);
        size_t taken = end ? (size_t)(end + 1 - (const char *)data) : size;
        buffer_append(line, data, taken);
        data = (const char *)data + taken;
        size -= taken;
        if (line->failed || line->size > EVENTS_MOST_BYTES) {
            events->error = line->failed ? error_no_memory() : not_kubernetes();
        } else if (end) {
            read_event(events);
            line->size = 0;
        }
    }
    return !events->error && !events->has_expired;
}

void events_reset(struct events *events)
{
    buffer_free(&events->unread);
    error_free(TAKE(events->error));
    events->has_expired = false;
}
