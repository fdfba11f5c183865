// The extent of values that json.h does not find by itself.
#include <strings.h>

#include "import/chrome/json.h"

#define MAX_DEPTH 64

static const char *fail(struct json_scan *scan, const char *at)
{
    scan->reached = MAX(scan->reached, at);
    return NULL;
}

static const char *skip_text(struct json_scan *scan, const char *opening)
{
    for (const char *quote = opening; (quote = memchr(quote + 1, '"', scan->end - quote - 1));) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote + 1;
    }
    return fail(scan, scan->end);
}

static const char *skip_nested(struct json_scan *scan, const char *at)
{
    static const bool matters[256] = {[0] = true,   ['"'] = true, ['['] = true, [']'] = true,
                                      ['{'] = true, ['}'] = true, [':'] = true};
    for (int depth = 0;;) {
        while (!matters[(uint8_t)*at])
            at++;
        if (*at == '"') {
            if (!(at = skip_text(scan, at)))
                return NULL;
            continue;
        }
        // A phase means that this value was cut, and another event has begun.
        if (!*at ||
            (*at == ':' && at[-1] == '"' && at[-2] == 'h' && at[-3] == 'p' && at[-4] == '"'))
            return fail(scan, at);
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at++;
        if (!depth)
            return at;
        if (depth > MAX_DEPTH)
            return fail(scan, at);
    }
}

static const char *skip_word(const char *at, const char *word)
{
    return strncasecmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static const char *skip_number(struct json_scan *scan, const char *at, enum json_type *type)
{
    const char *digits = at + (*at == '-'), *after = skip_digits(digits);
    *type = JSON_NUMBER;
    if (after == digits) {
        if ((after = skip_word(digits, "nan")) || (after = skip_word(digits, "infinity")) ||
            (after = skip_word(digits, "inf")))
            damage_note(&scan->damage, REPAIR_NOT_A_NUMBER, at);
        return after;
    }
    if (*after != '.' && (*after | ' ') != 'e' && after - digits <= 20)
        *type = JSON_WHOLE;
    if (*after == '.')
        after = skip_digits(after + 1);
    if ((*after | ' ') == 'e')
        after = skip_digits(after + 1 + (after[1] == '+' || after[1] == '-'));
    return after;
}

const char *json_scan_rare(struct json_scan *scan, const char *at, struct json_value *value)
{
    enum json_type type = JSON_OTHER;
    const char *after;
    if (*at == '"') {
        if ((after = skip_text(scan, at)))
            *value = (struct json_value){at + 1, after - at - 2, JSON_TEXT};
        return after;
    }
    if (*at == '[' || *at == '{')
        after = skip_nested(scan, at);
    else if (memcmp(at, "true", 4) == 0 || memcmp(at, "null", 4) == 0)
        after = at + 4;
    else if (memcmp(at, "false", 5) == 0)
        after = at + 5;
    else
        after = skip_number(scan, at, &type);
    if (after)
        *value = (struct json_value){at, after - at, type};
    return after;
}

const char *json_scan_key(struct json_scan *scan, const char *at, struct json_value *key)
{
    if (*at != '"' || !(at = json_scan_text(scan, at, key)))
        return NULL;
    at = json_skip_space(at);
    return *at == ':' ? json_skip_space(at + 1) : fail(scan, at);
}

bool json_next(struct json_scan *scan, const char **at, struct json_value *key,
               struct json_value *value)
{
    const char *next = json_skip_space(*at);
    if (*next != ',' && *next != (key ? '{' : '['))
        return false;
    next = json_skip_space(next + 1);
    if (key && !(next = json_scan_key(scan, next, key)))
        return false;
    return (*at = json_scan_value(scan, next, value)) != NULL;
}
