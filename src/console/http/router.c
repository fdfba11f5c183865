#include "console/http/router.h"

#include <event2/http.h>

#include "base/utf8.h"
#include "base/words.h"
#include "console/http/site.h"

void match_free(struct match *match)
{
    for (size_t i = 0; i < COUNT_OF(match->ids); i++)
        free(TAKE(match->ids[i]));
    match->rest = NULL;
}

static char *unescape(const char *segment, size_t length)
{
    SCOPED(memory) char *spelled = strndup(segment, length);
    size_t size = 0;
    SCOPED(memory) char *text = spelled ? evhttp_uridecode(spelled, false, &size) : NULL;
    if (!text || !size || strlen(text) != size)
        return NULL;
    for (size_t at = 0, step; at < size; at += step)
        if (!(step = utf8_decode(text + at, &(uint32_t){0})))
            return NULL;
    return TAKE(text);
}

static bool fits(const char *pattern, const char *path, struct match *match)
{
    for (size_t count = 0; *pattern;) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        pattern += strcspn(pattern, "}") + 1;
        if (pattern[-2] == '.') {
            match->rest = path;
            return *path && *path != '?';
        }
        size_t length = strcspn(path, "/?");
        if (count == COUNT_OF(match->ids) || !(match->ids[count++] = unescape(path, length)))
            return false;
        path += length;
    }
    return !*path || *path == '?';
}

static bool search(const struct endpoint *endpoint, const char *method, const char *path,
                   struct match *match)
{
    for (; endpoint->method; endpoint++) {
        bool is_its_path = fits(endpoint->path, path, match);
        if (is_its_path && strcmp(endpoint->method, method) == 0) {
            match->endpoint = endpoint;
            return true;
        }
        match_free(match);
        size_t used = strlen(match->allowed);
        if (is_its_path)
            snprintf(match->allowed + used, sizeof(match->allowed) - used, "%s%s", used ? ", " : "",
                     endpoint->method);
    }
    return false;
}

void router_match(const char *method, const char *target, struct match *out)
{
    *out = (struct match){0};
    if (!starts_with(target, API_PREFIX)) {
        search(site_endpoints, method, target, out);
        return;
    }
    for (const struct area *const *area = console_areas; *area; area++)
        if (search((*area)->endpoints, method, target + strlen(API_PREFIX), out))
            return;
}
