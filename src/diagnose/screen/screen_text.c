#include <stdarg.h>

#include "base/render.h"
#include "diagnose/screen/screen_parts.h"

#define LONGEST_PARAGRAPH 2000
#define LONGEST_LIST 48

void screen_heading(const struct screen *screen, const char *heading)
{
    buffer_printf(screen->out, "\n%s\n", heading);
}

void screen_say(const struct screen *screen, size_t indent, size_t hanging, const char *format, ...)
{
    char text[LONGEST_PARAGRAPH];
    memset(text, ' ', indent);
    size_t room = sizeof(text) - indent;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text + indent, room, format, arguments) >= (int)room)
        memcpy(text + sizeof(text) - sizeof("..."), "...", sizeof("..."));
    va_end(arguments);
    // A long first word must not leave its indentation alone on a line.
    size_t word = strcspn(text + indent, " ");
    size_t width = MAX(screen->width, indent + word);
    render_paragraph(text, (struct text_layout){width, .indent = hanging}, screen->out);
}

void screen_say_rest(const struct screen *screen, size_t count, size_t shown, const char *things)
{
    if (count > shown)
        screen_say(screen, 2, 2, "... and %zu more %s, in --json", count - shown, things);
}

struct rank_phrase screen_ranks(const char *noun, const char *list)
{
    struct rank_phrase phrase;
    size_t size = strlen(list);
    const char *cut = size > LONGEST_LIST ? memrchr(list, ',', LONGEST_LIST) : NULL;
    snprintf(phrase.text, sizeof(phrase.text), "%s%s %.*s%s", noun, strpbrk(list, ",-") ? "s" : "",
             (int)(cut ? (size_t)(cut - list) : MIN(size, LONGEST_LIST)), list, cut ? ",..." : "");
    return phrase;
}
