#include "base/json.h"

#include <ctype.h>

#include "base/utf8.h"

static int append(const char *text, size_t size, void *buffer)
{
    buffer_append(buffer, text, size);
    return 0;
}

void json_print(struct buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append, out, flags) != 0)
        out->failed = true;
}

json_t *json_of_text(const char *text, size_t limit)
{
    SCOPED(buffer) struct buffer repaired = {0};
    utf8_append_repaired(&repaired, text ?: "", limit);
    return text && *text ? json_string(buffer_string(&repaired)) : json_null();
}

json_t *json_plain_text(const char *text, size_t limit)
{
    SCOPED(buffer) struct buffer cut = {0};
    utf8_append_repaired(&cut, text, limit);
    for (size_t i = 0; i < cut.size; i++)
        if (cut.data[i] && iscntrl(cut.data[i]))
            cut.data[i] = ' ';
    return json_string(buffer_string(&cut));
}
