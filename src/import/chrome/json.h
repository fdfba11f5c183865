// Finds JSON's values in padded bytes without building anything, and forgives what producers get
// wrong. A scan returns the byte after its value, or NULL.
#pragma once

#include "base/bytes.h"
#include "import/repairs.h"

enum json_type {
    JSON_ABSENT,
    JSON_WHOLE,  // digits alone, few enough for 64 bits
    JSON_NUMBER, // any other, NaN and Infinity too
    JSON_TEXT,
    JSON_OTHER, // an array, an object, true, false or null
};

struct json_value {
    const char *at; // as written; a text without its quotes
    uint32_t size;
    enum json_type type;
};

/** The kinds of damage in one entry, and where each shows first. */
struct damage {
    uint32_t kinds;
    const char *at[REPAIR_COUNT];
};

static inline void damage_note(struct damage *damage, enum repair kind, const char *at)
{
    if (!(damage->kinds >> kind & 1))
        damage->at[kind] = at;
    damage->kinds |= 1U << kind;
}

struct json_scan {
    const char *end;
    struct damage damage;
    const char *reached; // how far a failed scan looked
};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    return word;
}

/** How many of the eight bytes at `at` are digits before one is not. */
static inline unsigned count_digits(const char *at)
{
    uint64_t word = load_word(at);
    uint64_t others = ((word + EACH_BYTE(0x46)) | (word - EACH_BYTE('0')) | word) & EACH_BYTE(0x80);
    return others ? __builtin_ctzll(others) / 8 : 8;
}

static inline const char *skip_digits(const char *at)
{
    unsigned count;
    while ((count = count_digits(at)) == 8)
        at += 8;
    return at + count;
}

static inline const char *json_skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static inline bool json_is(struct json_value value, const char *text)
{
    return value.size == strlen(text) && value.size && memcmp(value.at, text, value.size) == 0;
}

const char *json_scan_rare(struct json_scan *scan, const char *at, struct json_value *value);

static inline const char *json_scan_text(struct json_scan *scan, const char *at,
                                         struct json_value *value)
{
    const char *text = at + 1, *quote = text + 1;
    if (*text == '"' || *quote != '"')
        quote = memchr(text, '"', scan->end - text);
    if (!quote || quote[-1] == '\\')
        return json_scan_rare(scan, at, value);
    *value = (struct json_value){text, quote - text, JSON_TEXT};
    return quote + 1;
}

static inline const char *json_scan_value(struct json_scan *scan, const char *at,
                                          struct json_value *value)
{
    if (*at == '"')
        return json_scan_text(scan, at, value);
    const char *after = skip_digits(at);
    if (after == at || after - at > 18)
        return json_scan_rare(scan, at, value);
    enum json_type type = JSON_WHOLE;
    if (*after == '.') {
        type = JSON_NUMBER;
        after = skip_digits(after + 1);
    }
    if ((*after | ' ') == 'e')
        return json_scan_rare(scan, at, value);
    *value = (struct json_value){at, after - at, type};
    return after;
}

/** From a key's quote to its value. */
const char *json_scan_key(struct json_scan *scan, const char *at, struct json_value *key);

/** Steps *at over the next member of an object, or the next item of an array if `key` is NULL. */
bool json_next(struct json_scan *scan, const char **at, struct json_value *key,
               struct json_value *value);

/** A number, or a text that is one. Past 63 bits it wraps. */
bool json_as_integer(struct json_value value, int64_t *out);

/** Microseconds, exactly to the nearest nanosecond. False for what is no time. */
bool json_as_nanoseconds(struct json_value value, int64_t *out);

/** NaN for what is no number. */
double json_as_real(struct json_value value);

/** Appends a text as UTF-8, with no NUL in or after it. Other values are appended as written. */
void json_decode(struct json_value value, struct buffer *out, struct damage *damage);

/** Appends an array, object or literal as strict JSON without spaces. False if it cannot be. */
bool json_compact(struct json_value value, struct buffer *out, struct damage *damage);
