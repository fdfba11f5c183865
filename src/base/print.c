#include "base/print.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/compare.h"
#include "base/utf8.h"

// By hand, since an export prints hundreds of millions of numbers.
static void print_digits(struct buffer *out, uint64_t value, size_t least)
{
    char digits[20];
    size_t count = 0;
    for (; value || count < least; value /= 10)
        digits[sizeof(digits) - ++count] = '0' + value % 10;
    buffer_append(out, digits + sizeof(digits) - count, count);
}

/** Returns the magnitude. */
static uint64_t print_sign(struct buffer *out, int64_t value)
{
    if (value >= 0)
        return value;
    buffer_text(out, "-");
    return -(uint64_t)value;
}

void print_integer(struct buffer *out, int64_t value)
{
    print_digits(out, print_sign(out, value), 1);
}

void print_microseconds(struct buffer *out, int64_t nanoseconds)
{
    uint64_t magnitude = print_sign(out, nanoseconds), fraction = magnitude % 1000;
    print_digits(out, magnitude / 1000, 1);
    if (!fraction)
        return;
    size_t places = 3;
    for (; fraction % 10 == 0; fraction /= 10)
        places--;
    buffer_text(out, ".");
    print_digits(out, fraction, places);
}

void print_real(struct buffer *out, double value)
{
    char text[32] = "nan";
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG && !isnan(value); digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buffer_text(out, text);
}

void print_json_real(struct buffer *out, double value)
{
    if (isfinite(value))
        print_real(out, value);
    else
        buffer_text(out, "null");
}

static bool is_control(uint32_t code)
{
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < ' ' || (code >= 0x7f && code < 0xa0) || reorders;
}

static void print_escaped(struct buffer *out, const char *text, bool json)
{
    const char *plain = text;
    while (*text) {
        uint32_t code = (uint8_t)*text;
        size_t size = code < 0x80 ? 1 : utf8_decode(text, &code);
        bool quoted = json && (code == '"' || code == '\\');
        if (size && !quoted && !is_control(code)) {
            text += size;
            continue;
        }
        buffer_append(out, plain, text - plain);
        if (!size)
            buffer_text(out, UTF8_REPLACEMENT);
        else if (quoted)
            buffer_printf(out, "\\%c", (int)code);
        else
            buffer_printf(out, json || code > 0xff ? "\\u%04x" : "\\x%02x", code);
        plain = text += MAX(size, 1);
    }
    buffer_append(out, plain, text - plain);
}

void print_json_escaped(struct buffer *out, const char *text)
{
    print_escaped(out, text, true);
}

void print_json_text(struct buffer *out, const char *text)
{
    buffer_text(out, "\"");
    print_json_escaped(out, text);
    buffer_text(out, "\"");
}

void print_visible(struct buffer *out, const char *text)
{
    print_escaped(out, text, false);
}

static void print_groups(struct buffer *out, uint64_t value)
{
    if (value >= 1000) {
        print_groups(out, value / 1000);
        buffer_text(out, ",");
    }
    print_digits(out, value % 1000, value >= 1000 ? 3 : 1);
}

void print_grouped(struct buffer *out, int64_t value)
{
    print_groups(out, print_sign(out, value));
}

void print_duration(struct buffer *out, int64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = print_sign(out, nanoseconds);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;
    buffer_printf(out, "%.*f %s", decimals, value, units[unit]);
}

void print_long_duration(struct buffer *out, int64_t nanoseconds)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    int64_t seconds = (nanoseconds / 500000000 + 1) / 2;
    for (size_t i = 0; i + 1 < COUNT_OF(units); i++) {
        if (seconds < units[i].seconds)
            continue;
        long long rest = seconds % units[i].seconds / units[i + 1].seconds;
        buffer_printf(out, "%lld %s", (long long)(seconds / units[i].seconds), units[i].name);
        if (rest)
            buffer_printf(out, " %lld %s", rest, units[i + 1].name);
        return;
    }
    print_duration(out, nanoseconds);
}

void print_bytes(struct buffer *out, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = print_sign(out, bytes);
    size_t unit = 0;
    for (; value >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;
    buffer_printf(out, "%.*f %s", decimals, value, units[unit]);
}

void print_ranges(struct buffer *out, int32_t *numbers, size_t count)
{
    if (count)
        qsort(numbers, count, sizeof(*numbers), compare_int32);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] - numbers[last] <= 1)
            last++;
        buffer_printf(out, "%s%d", first ? "," : "", numbers[first]);
        if (numbers[last] > numbers[first])
            buffer_printf(out, "-%d", numbers[last]);
    }
}
