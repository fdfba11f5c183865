#include "record/remote/destination.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

/** ssh puts names into the shell command of a ProxyCommand, so they may hold nothing special. */
static bool copy_name(char out[256], const char *name, size_t size, const char *punctuation)
{
    for (size_t i = 0; i < size; i++)
        if (!isalnum((unsigned char)name[i]) && !strchr(punctuation, name[i]))
            return false;
    snprintf(out, 256, "%.*s", (int)size, name);
    return size && size < 256 && *name != '-';
}

static bool parse_port(const char *text, int *port)
{
    if (!*text)
        return true;
    size_t digits = strspn(text + 1, "0123456789");
    if (*text != ':' || digits > 5 || text[1 + digits])
        return false;
    *port = strtol(text + 1, NULL, 10);
    return *port > 0 && *port <= UINT16_MAX;
}

static bool parse_one(struct destination *out)
{
    const char *host = out->text, *at = strrchr(host, '@');
    if (at && !copy_name(out->user, host, at - host, "._-@+"))
        return false;
    host = at ? at + 1 : host;
    bool has_brackets = *host == '[';
    host += has_brackets;
    size_t size = strcspn(host, has_brackets ? "]" : ":");
    return copy_name(out->host, host, size, has_brackets ? "._-:%" : "._-+") &&
           (!has_brackets || host[size]) && parse_port(host + size + has_brackets, &out->port);
}

struct error *destinations_parse(const char *text, destination_list *out)
{
    for (size_t size;; text += size + 1) {
        size = strcspn(text, ",");
        struct destination next = {0};
        snprintf(next.text, sizeof(next.text), "%.*s", (int)MIN(size, sizeof(next.text)), text);
        if (size >= sizeof(next.text) || !parse_one(&next))
            return error_new(ERROR_USAGE,
                             "--ssh takes [USER@]HOST[:PORT], such as me@gpu1:2222 or [::1], "
                             "comma-separated, not '%s'",
                             next.text);
        VECTOR_EACH (earlier, out)
            if (strcmp(earlier->text, next.text) == 0)
                return error_new(ERROR_USAGE, "--ssh names '%s' twice; name it once", next.text);
        if (out->count == MOST_DESTINATIONS)
            return error_new(ERROR_USAGE, "--ssh takes at most %d hosts; divide them among runs",
                             MOST_DESTINATIONS);
        if (!vector_push(out, next))
            return error_no_memory();
        if (!text[size])
            return NULL;
    }
}
