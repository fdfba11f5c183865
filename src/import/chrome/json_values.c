// What a value that was found means.
#include <math.h>
#include <stdlib.h>

#include "base/print.h"
#include "base/utf8.h"
#include "import/chrome/json.h"
#include "trace/times.h"

/** The value of up to eight digits, all at once. */
static inline uint64_t word_value(const char *at, unsigned count)
{
    uint64_t word = (load_word(at) & EACH_BYTE(0x0f)) << (8 * (8 - count));
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(word * 10000 + (word >> 32));
}

static inline uint64_t digits_value(const char *at, size_t count)
{
    unsigned first = (count - 1) % 8 + 1;
    uint64_t value = word_value(at, first);
    for (size_t done = first; done < count; done += 8)
        value = value * 100000000 + word_value(at + done, 8);
    return value;
}

double json_as_real(struct json_value value)
{
    if (!value.size || value.type == JSON_OTHER)
        return NAN;
    char *end;
    double real = strtod(value.at, &end);
    return end == value.at + value.size ? real : NAN;
}

bool json_as_integer(struct json_value value, int64_t *out)
{
    if (!value.size)
        return false;
    bool negative = *value.at == '-';
    const char *digits = value.at + negative;
    size_t count = value.size - negative;
    if (value.type == JSON_WHOLE || (count && skip_digits(digits) == digits + count)) {
        uint64_t magnitude = digits_value(digits, count);
        *out = negative ? -magnitude : magnitude;
        return true;
    }
    double real = json_as_real(value);
    if (!(fabs(real) < 0x1p63) || real != floor(real))
        return false;
    *out = (int64_t)real;
    return true;
}

/** Signs and exponents. A long double holds all 19 digits of a time. */
static bool unusual_nanoseconds(struct json_value value, int64_t *out)
{
    char *end;
    long double time = strtold(value.at, &end) * 1000;
    if (end != value.at + value.size || !(fabsl(time) < TIME_LIMIT))
        return false;
    *out = llroundl(time);
    return true;
}

bool json_as_nanoseconds(struct json_value value, int64_t *out)
{
    if (!value.size)
        return false;
    const char *end = value.at + value.size, *point = skip_digits(value.at);
    if (point == value.at || point - value.at > 16 ||
        (point != end && (*point != '.' || skip_digits(point + 1) != end)))
        return unusual_nanoseconds(value, out);
    uint64_t time = digits_value(value.at, point - value.at);
    for (int place = 1; place <= 3; place++)
        time = time * 10 + (point + place < end ? point[place] - '0' : 0);
    time += point + 4 < end && point[4] >= '5';
    *out = time;
    return time < TIME_LIMIT;
}

/** The UTF-16 unit of a \u escape at `at`, or -1. */
static int32_t unit_at(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = {at[2], at[3], at[4], at[5]};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

static const char *find_raw_backslash(const char *at, const char *end)
{
    for (; at < end && (at = memchr(at, '\\', end - at)); at += 2)
        if (at + 1 == end || !at[1] || (!strchr(escape_letters, at[1]) && unit_at(at, end) < 0))
            return at;
    return NULL;
}

static void append_code(struct buffer *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    uint8_t bytes[4];
    size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = leads[size] | code;
    buffer_append(out, bytes, size);
}

static const char *decode_escape(const char *at, const char *end, struct buffer *out)
{
    int32_t code = unit_at(at, end);
    if (code < 0) {
        buffer_append(out, &escaped_bytes[strchr(escape_letters, at[1]) - escape_letters], 1);
        return at + 2;
    }
    int32_t low = unit_at(at += 6, end);
    if (code >> 10 == 0x36 && low >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        at += 6;
    }
    append_code(out, !code || code >> 11 == 0x1b ? 0xfffd : code);
    return at;
}

void json_decode(struct json_value value, struct buffer *out, struct damage *damage)
{
    if (!value.size)
        return;
    const char *at = value.at, *end = at + value.size;
    // One that is no escape shows that none is: \n in C:\Users\nina is not a newline.
    const char *raw_backslash = find_raw_backslash(at, end);
    if (raw_backslash)
        damage_note(damage, REPAIR_RAW_BACKSLASH, raw_backslash);
    while (at < end) {
        const char *plain = at;
        while (at < end && (int8_t)*at >= ' ' && (*at != '\\' || raw_backslash))
            at++;
        buffer_append(out, plain, at - plain);
        if (at == end)
            break;
        if (*at == '\\') {
            at = decode_escape(at, end, out);
            continue;
        }
        uint32_t code;
        size_t size = utf8_decode(at, &code);
        if (size <= 1)
            damage_note(damage, size ? REPAIR_CONTROL_BYTE : REPAIR_INVALID_UTF8, at);
        append_code(out, size && code ? code : 0xfffd);
        at += MAX(size, 1);
    }
}

static void append_text(struct json_value text, struct buffer *out, struct damage *damage)
{
    struct buffer decoded = {0};
    json_decode(text, &decoded, damage);
    print_json_text(out, buffer_string(&decoded));
    out->failed |= decoded.failed;
    buffer_free(&decoded);
}

static bool append_members(struct json_value value, struct buffer *out, struct damage *damage)
{
    struct json_scan scan = {.end = value.at + value.size};
    struct json_value key, item;
    bool is_object = *value.at == '{';
    const char *at = value.at, *after_last = at + 1;
    buffer_append(out, at, 1);
    while (json_next(&scan, &at, is_object ? &key : NULL, &item)) {
        if (after_last > value.at + 1)
            buffer_text(out, ",");
        if (is_object) {
            append_text(key, out, damage);
            buffer_text(out, ":");
        }
        if (!json_compact(item, out, damage))
            return false;
        after_last = at;
    }
    buffer_text(out, is_object ? "}" : "]");
    return json_skip_space(after_last) == scan.end - 1;
}

// NOLINTNEXTLINE(misc-no-recursion): the scan has limited the depth
bool json_compact(struct json_value value, struct buffer *out, struct damage *damage)
{
    if (value.type == JSON_TEXT) {
        append_text(value, out, damage);
    } else if (*value.at == '[' || *value.at == '{') {
        return append_members(value, out, damage);
    } else if (value.type == JSON_NUMBER && !isfinite(json_as_real(value))) {
        damage_note(damage, REPAIR_NOT_A_NUMBER, value.at);
        buffer_text(out, "null");
    } else {
        buffer_append(out, value.at, value.size);
    }
    return true;
}
