// The structure of the file: an object with a list of events among its members, or the list alone.
// After damage, reading goes on at the next thing that can be recognised.
#include "base/words.h"
#include "import/chrome/reader.h"

#define USUAL_ENTRY_SIZE (8 << 10)
#define WASTE_ALLOWED (64 << 20)

static const char *const landmarks[] = {
    "\"traceEvents\"",
    "\"traceName\"",
    "\"baseTimeNanoseconds\"",
    "\"distributedInfo\"",
    "\"deviceProperties\"",
    "\"displayTimeUnit\"",
    "\"INFO\"",
};

static bool is_landmark(const char *at)
{
    for (size_t i = 0; *at == '"' && i < COUNT_OF(landmarks); i++)
        if (starts_with(at, landmarks[i]))
            return *json_skip_space(at + strlen(landmarks[i])) == ':';
    return false;
}

/** Steps to the next byte that is no space, and returns it; EOF at the end. */
static inline int peek(struct window *window)
{
    do
        window->next = json_skip_space(window->next);
    while (window_want(window, USUAL_ENTRY_SIZE));
    return window->next < window->end ? (uint8_t)*window->next : EOF;
}

static bool ends_list(const struct window *window)
{
    if (*window->next != ']')
        return false;
    const char *after = json_skip_space(window->next + 1);
    if (*after == ',')
        return is_landmark(json_skip_space(after + 1));
    return *after == '}' && window->ended && json_skip_space(after + 1) == window->end;
}

/** Whether the window is at a bracket with more entries after it. */
static bool is_stray_bracket(const struct window *window)
{
    const char *after = window->next;
    while (*after == ']' || *after == '}' || *after == ',' || *after == '[')
        after = json_skip_space(after + 1);
    return *window->next == ']' && entry_begins(after);
}

/** Moves on to the next entry or the end of the list. False at the end of the file. */
static bool find_entry(struct window *window)
{
    for (int before = 0, byte; (byte = peek(window)) != EOF; before = byte, window->next++)
        if ((before != ':' && entry_begins(window->next)) || ends_list(window))
            return true;
    return false;
}

/** False at the end of the file, whose last byte is then *last. */
static bool find_landmark(struct window *window, int *last)
{
    for (int byte; (byte = peek(window)) != EOF; *last = byte, window->next++)
        if (is_landmark(window->next))
            return true;
    return false;
}

static void report_damage(struct reader *reader, const struct damage *damage)
{
    for (uint32_t kinds = damage->kinds; kinds; kinds &= kinds - 1)
        reader_repair(reader, __builtin_ctz(kinds), damage->at[__builtin_ctz(kinds)]);
}

/** A quote in a text can end the entry early, and what follows gives that away. */
static inline bool is_followed_well(const char *after)
{
    if (!after || *after == ',')
        return after != NULL;
    after = json_skip_space(after);
    return *after == ',' || *after == ']' || *after == '{' || !*after;
}

static bool read_entry(struct reader *reader)
{
    struct window *window = &reader->window;
    struct entry *entry = &reader->entry;
    const char *after;
    do
        after = entry_parse(reader->parser, window->next, window->end, entry);
    while (!after && window_want(window, WINDOW_LIMIT));
    if (!is_followed_well(after)) {
        bool parsed = after != NULL;
        after = entry_salvage(window->next, window->end, entry);
        if (!after && parsed) // it is what follows that is damaged
            after = entry_parse(reader->parser, window->next, window->end, entry);
    }
    if (!after)
        return false;
    events_add_entry(reader);
    report_damage(reader, &entry->scan.damage);
    window->next = after;
    return true;
}

/** False if the file ends in the damage. *wasted keeps the time linear, whatever the bytes. */
static bool skip_damage(struct reader *reader, int64_t *wasted)
{
    struct window *window = &reader->window;
    int64_t offset = window_offset(window, window->next);
    int64_t looked_at = *window->next == '{' ? reader->entry.scan.reached - window->next : 0;
    *wasted += looked_at;
    window->next += *wasted > WASTE_ALLOWED + 4 * offset ? MAX(looked_at, 1) : 1;
    bool goes_on = find_entry(window);
    repairs_add(&reader->job->repairs, goes_on ? REPAIR_UNREADABLE : REPAIR_TRUNCATED, offset);
    return goes_on;
}

/** Reads from the list's bracket on. False if the file ends first. */
static bool read_list(struct reader *reader)
{
    struct window *window = &reader->window;
    window->next++;
    reader->list_is_cut = true;
    int64_t wasted = 0;
    for (int commas = 0, wanted = 0; !reader->failed && !reader->refusal;) {
        int byte = peek(window);
        if (byte == ',') {
            commas++;
            window->next++;
            continue;
        }
        if (byte == EOF) {
            reader_repair(reader, REPAIR_TRUNCATED, window->next);
            return false;
        }
        bool is_end = byte == ']' && !is_stray_bracket(window);
        if ((is_end && commas) || (byte == '{' && commas != wanted))
            reader_repair(reader, REPAIR_COMMA, window->next);
        if (is_end) {
            window->next++;
            reader->list_is_cut = false;
            return true;
        }
        commas = 0;
        wanted = byte == '{' && read_entry(reader);
        if (!wanted && !skip_damage(reader, &wasted))
            return false;
    }
    return false;
}

/** Reads the member at the window's start, or stops at the bracket of the events. */
static bool read_member(struct reader *reader, bool *is_list)
{
    struct window *window = &reader->window;
    do {
        struct json_scan *scan = &reader->entry.scan;
        *scan = (struct json_scan){.end = window->end, .reached = window->next};
        struct json_value key, value;
        const char *at = json_scan_key(scan, window->next, &key);
        if ((*is_list = at && *at == '[' && json_is(key, "traceEvents"))) {
            window->next = at;
            return true;
        }
        const char *after = at ? json_scan_value(scan, at, &value) : NULL;
        const char *next = after ? json_skip_space(after) : "";
        if (*next == ',' || *next == '}' || is_landmark(next)) {
            facts_read(reader, key, value);
            report_damage(reader, &scan->damage);
            window->next = next;
            return true;
        }
    } while (window_want(window, WINDOW_LIMIT));
    return false;
}

/** Reads from the object's brace on. False if the file ends first. */
static bool read_object(struct reader *reader, bool *has_list)
{
    struct window *window = &reader->window;
    window->next++;
    for (int byte; (byte = peek(window)) != '}';) {
        bool is_list = false;
        if (byte == ',') {
            window->next++;
        } else if (!read_member(reader, &is_list)) {
            int64_t offset = window_offset(window, window->next);
            window->next += byte != EOF;
            bool goes_on = find_landmark(window, &byte);
            repairs_add(&reader->job->repairs,
                        goes_on || byte == '}' ? REPAIR_UNREADABLE : REPAIR_TRUNCATED, offset);
            if (!goes_on)
                return false;
        }
        *has_list |= is_list;
        if (is_list && !read_list(reader))
            return false;
    }
    window->next++;
    return true;
}

bool document_read(struct reader *reader)
{
    struct window *window = &reader->window;
    if (memcmp(window->next, "\xef\xbb\xbf", 3) == 0)
        window->next += 3;
    bool has_list = false;
    int byte = peek(window);
    if (byte != '{' && byte != '[')
        return false;
    bool is_whole = byte == '{' ? read_object(reader, &has_list) : read_list(reader);
    if (is_whole && peek(window) != EOF)
        reader_repair(reader, REPAIR_TRAILING_DATA, window->next);
    return has_list || reader->event_count;
}
