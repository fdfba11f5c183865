// The parser for entries that the fast one refuses. Kineto has written names without escaping them,
// so a text ends not at its next quote but at the one that the rest of the entry fits.
#include "import/chrome/members.h"

#define MAX_KEY_SIZE 128
#define MAX_SALVAGED_TEXT (256 << 10)

/** Whether a key of plain characters, and its colon, are at `at`. */
static bool is_key(const char *at, struct json_value *key)
{
    if (*at != '"')
        return false;
    const char *end = at + 1;
    while (end - at < MAX_KEY_SIZE && (uint8_t)*end >= ' ' && *end != '"' && *end != '\\')
        end++;
    *key = (struct json_value){at + 1, end - at - 1, JSON_TEXT};
    return *end == '"' && *json_skip_space(end + 1) == ':';
}

bool entry_begins(const char *at)
{
    struct json_value key;
    return *at == '{' && is_key(json_skip_space(at + 1), &key) &&
           member_of_entry(key) != FIELD_IGNORED;
}

/** Whether what is at `at` can follow a value. A strict test wants the entry's own keys. */
static bool can_follow(const char *at, const char *end, bool in_args, bool strict)
{
    at = json_skip_space(at);
    if (in_args && *at == '}') {
        at = json_skip_space(at + 1);
        in_args = false;
    }
    if (*at == '}') {
        at = json_skip_space(at + 1);
        at = *at == ',' ? json_skip_space(at + 1) : at;
        return at == end || *at == ']' || entry_begins(at);
    }
    if (*at != ',')
        return false;
    at = json_skip_space(at + 1);
    struct json_value key;
    if (!is_key(at, &key))
        return *at == '}' && !strict;
    return in_args || !strict || member_of_entry(key) != FIELD_IGNORED;
}

static const char *salvage_text(struct json_scan *scan, const char *at, bool in_args, bool is_name,
                                struct json_value *value)
{
    const char *text = at + 1, *limit = text + MIN(scan->end - text, MAX_SALVAGED_TEXT);
    const char *raw_quote = NULL;
    bool escaped = false;
    for (at = text; at < limit; escaped = *at++ == '\\' && !escaped) {
        if (*at != '"')
            continue;
        if (memcmp(at, "\"ph\":", 5) == 0)
            break; // the text was cut, and another event has begun
        if (can_follow(at + 1, scan->end, in_args, raw_quote || escaped || is_name)) {
            if (raw_quote)
                damage_note(&scan->damage, REPAIR_RAW_QUOTE, raw_quote);
            *value = (struct json_value){text, at - text, JSON_TEXT};
            return at + 1;
        }
        if (!raw_quote && !escaped)
            raw_quote = at;
    }
    scan->reached = MAX(scan->reached, at);
    return NULL;
}

/** Steps over the commas before a member or the closing brace, however many there are. */
static const char *skip_commas(struct json_scan *scan, const char *at, bool is_first)
{
    const char *first = at = json_skip_space(at);
    int commas = 0;
    for (; *at == ','; commas++)
        at = json_skip_space(at + 1);
    if (commas != (!is_first && *at != '}'))
        damage_note(&scan->damage, REPAIR_COMMA, first);
    return at;
}

const char *entry_salvage(const char *at, const char *end, struct entry *entry)
{
    const char *reached = entry->scan.reached;
    entry_begin(entry, at++, end);
    struct json_scan *scan = &entry->scan;
    scan->reached = reached;
    for (bool is_first = true, in_args = false; at;) {
        scan->reached = MAX(scan->reached, at);
        at = skip_commas(scan, at, is_first);
        is_first = false;
        if (*at == '}') {
            if (!in_args)
                return at + 1;
            in_args = false;
            at++;
            continue;
        }
        struct json_value key;
        if (!is_key(at, &key))
            break;
        at = json_scan_key(scan, at, &key);
        enum field member = in_args ? member_of_args(key) : member_of_entry(key);
        if (member == MEMBER_ARGS && *at == '{') {
            is_first = in_args = true;
            at++;
            continue;
        }
        struct json_value *value = entry_slot(entry, member, key);
        const char *after =
            *at == '"' ? salvage_text(scan, at, in_args, member == FIELD_NAME, value) : NULL;
        at = after ? after : json_scan_value(scan, at, value);
    }
    return NULL;
}
