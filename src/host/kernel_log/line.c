#include "host/kernel_log/line.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"
#include "base/words.h"

#define MILLION INT64_C(1000000)
#define DIGITS "0123456789"
#define MOST_DIGITS_OF_SECONDS 12

static const char *const date_formats[] = {
    "%Y-%m-%dT%T",    // dmesg --time-format iso, journalctl -o short-iso, RFC 5424
    "%Y-%m-%d %T",    // log collectors
    "%a %b %d %T %Y", // dmesg -T
    "%a %Y-%m-%d %T", // journalctl -o short-full
    "%b %d %Y %T",    // Fabric Manager
    "%b %d %T",       // syslog, journalctl
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

struct log_time log_time_of_date(int64_t microseconds)
{
    struct log_time time = {microseconds, ""};
    struct tm date;
    if (microseconds >= 0 && gmtime_r(&(time_t){microseconds / MILLION}, &date))
        strftime(time.text, sizeof(time.text), "%Y-%m-%dT%H:%M:%SZ", &date);
    return time;
}

static struct log_time time_since_boot(int64_t microseconds)
{
    struct log_time time = {microseconds, ""};
    snprintf(time.text, sizeof(time.text), "%" PRId64 ".%03d s after boot", microseconds / MILLION,
             (int)(microseconds % MILLION / 1000));
    return time;
}

// Each take_ function gives the text after what it took, or NULL if that is not there.

static const char *take_fraction(const char *text, int64_t *microseconds)
{
    if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
        return text;
    text++;
    for (int64_t unit = MILLION / 10; isdigit((unsigned char)*text); text++, unit /= 10)
        *microseconds += unit * (*text - '0');
    return text;
}

static const char *take_seconds(const char *text, int64_t *microseconds)
{
    size_t digits = strspn(text, DIGITS);
    if (!digits || digits > MOST_DIGITS_OF_SECONDS || text[digits] != '.')
        return NULL;
    *microseconds = strtoll(text, NULL, 10) * MILLION;
    const char *end = take_fraction(text + digits, microseconds);
    return *end == ']' || *end == ' ' ? end : NULL;
}

static const char *take_date(const char *text, struct log_time *time)
{
    for (size_t i = 0; i < COUNT_OF(date_formats); i++) {
        struct tm date = {.tm_year = 100}; // a leap year, for the forms that have none
        const char *end = strptime(text, date_formats[i], &date);
        if (!end)
            continue;
        time->microseconds = timegm(&date) * MILLION;
        const char *zone = take_fraction(end, &time->microseconds);
        size_t zone_size = strspn(zone, "Z+-:" DIGITS);
        if (strcmp(date_formats[i], "%a %Y-%m-%d %T") == 0 && *zone == ' ')
            zone_size = 1 + strcspn(zone + 1, " ");
        snprintf(time->text, sizeof(time->text), "%.*s%.*s", (int)(end - text), text,
                 (int)zone_size, zone);
        return zone + zone_size;
    }
    return NULL;
}

/** 4,1207,8132557,-; */
static const char *take_kmsg_header(const char *text, struct log_time *time)
{
    int64_t microseconds;
    int size = 0;
    if (sscanf(text, "%*3u,%*18u,%18" SCNd64 ",%*[^; ];%n", &microseconds, &size) < 1 || !size ||
        microseconds < 0)
        return NULL;
    *time = time_since_boot(microseconds);
    return text + size;
}

/** <4> or <4>1, and dmesg --decode's "kern  :warn  : ". */
static const char *take_priority(const char *text, struct log_line *line)
{
    int size = 0;
    if (*text == '<' && (sscanf(text, "<%*3u>%n", &size), size))
        return text + size + (starts_with(text + size, "1 ") ? 2 : 0);
    if (starts_with(text, "kern") && (sscanf(text, "kern :%*[a-z] :%n", &size), size))
        line->speaker = SPEAKER_KERNEL;
    return skip_blanks(text + size);
}

static const char *take_bracketed_time(const char *text, struct log_line *line)
{
    const char *end = *text == '[' ? strchr(text, ']') : NULL;
    if (!end || (size_t)(end - text) > sizeof(line->time.text))
        return NULL;
    int64_t microseconds;
    const char *inside = skip_blanks(text + 1);
    if (take_seconds(inside, &microseconds)) {
        line->time = time_since_boot(microseconds);
    } else if (take_date(inside, &line->time)) {
        if (!isalpha((unsigned char)*inside))
            return end + 1; // as many programs write it
    } else if (*inside != '+' || !take_seconds(inside + 1, &microseconds)) { // dmesg -H
        if (isdigit((unsigned char)*inside) || !memchr(inside, ':', end - inside) ||
            !memchr(inside, ' ', end - inside) || !isdigit((unsigned char)end[-1]))
            return NULL;
        snprintf(line->time.text, sizeof(line->time.text), "%.*s", (int)(end - inside), inside);
        return end + 1; // a date in another language
    }
    line->speaker = SPEAKER_KERNEL;
    return end + 1;
}

/** 2025-01-21T02:21:33,498559+00:00 */
static bool is_dmesg_date(const char *text, size_t size)
{
    return memchr(text, 'T', size) && memchr(text, ',', size);
}

static const char *take_time(const char *text, struct log_line *line)
{
    text = take_priority(skip_blanks(text), line);
    int64_t microseconds;
    const char *end = take_kmsg_header(text, &line->time);
    if (!end && (end = take_date(text, &line->time)) && !is_dmesg_date(text, end - text))
        return end;
    if (end) {
        line->speaker = SPEAKER_KERNEL;
    } else if ((end = take_seconds(text, &microseconds))) {
        line->time = log_time_of_date(microseconds);
    }
    return end ?: take_bracketed_time(text, line);
}

/** Syslog's "HOST kernel: " or "HOST program[12]: ". */
static const char *take_host_and_tag(const char *text, struct log_line *line, bool needs_kernel)
{
    size_t host_size = strcspn(text, " :[");
    if (!host_size || text[host_size] != ' ')
        return NULL;
    const char *tag = text + host_size + 1;
    size_t tag_size = strcspn(tag, " ");
    bool is_kernel = starts_with(tag, "kernel:") || starts_with(tag, "kernel ");
    if (!is_kernel && (needs_kernel || !tag_size || tag[tag_size - 1] != ':'))
        return NULL;
    snprintf(line->host, sizeof(line->host), "%.*s", (int)host_size, text);
    line->speaker = is_kernel ? SPEAKER_KERNEL : SPEAKER_PROGRAM;
    return tag + tag_size;
}

/** What pdsh and clush ("node1: ") and grep ("kern.log:") put before a line. */
static const char *take_labelled_time(const char *text, struct log_line *line)
{
    size_t size = strcspn(text, ": ");
    const char *end = size && text[size] == ':' ? take_time(text + size + 1, line) : NULL;
    if (end && text[size + 1] == ' ')
        snprintf(line->host, sizeof(line->host), "%.*s", (int)size, text);
    return end;
}

struct log_line log_line_parse(const char *text)
{
    struct log_line line = {.time.microseconds = -1, .message = text};
    const char *rest = take_time(text, &line) ?: take_labelled_time(text, &line);
    if (rest) {
        rest = skip_blanks(rest);
        line.message = take_host_and_tag(rest, &line, line.speaker == SPEAKER_KERNEL) ?: rest;
    } else if ((rest = strstr(text, " kernel: "))) { // after a date in another language
        const char *host = memrchr(text, ' ', rest - text);
        line.message = take_host_and_tag(host ? host + 1 : text, &line, true) ?: text;
    }
    line.message = skip_blanks(line.message);
    return line;
}
