#include "console/store/s3_xml.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/words.h"

/** The character that *text begins with, which it moves past. Only ASCII is unescaped. */
static char next_character(const char **text)
{
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};
    const char *start = (*text)++;
    if (*start != '&')
        return *start;
    for (size_t i = 0; i < COUNT_OF(entities); i++) {
        const char *entity = entities[i] + 1;
        if (starts_with(start, entity)) {
            *text = start + strlen(entity);
            return entities[i][0];
        }
    }
    if (start[1] != '#')
        return '&';
    char *end;
    long code = start[2] == 'x' ? strtol(start + 3, &end, 16) : strtol(start + 2, &end, 10);
    if (*end != ';' || code < 1 || code > 127)
        return '&';
    *text = end + 1;
    return (char)code;
}

bool xml_next_text(const char **xml, const char *name, struct buffer *text)
{
    char tag[64];
    snprintf(tag, sizeof(tag), "<%s>", name);
    const char *next = strstr(*xml, tag);
    const char *end = next ? strchr(next += strlen(tag), '<') : NULL;
    text->size = 0;
    if (!end)
        return false;
    while (next < end)
        buffer_append(text, &(char){next_character(&next)}, 1);
    *xml = end;
    return true;
}

const char *xml_text(const char *xml, const char *name, struct buffer *text)
{
    xml_next_text(&xml, name, text);
    return buffer_string(text);
}
