#include "cli/values.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "wire/shared.h"

#define LONGEST_TIME_DAYS 365
#define LARGEST_COUNT 1000000

struct unit {
    const char *suffix;
    double size;
};

/** A decimal number times its unit, or -1. `units` ends with a NULL suffix. */
static double quantity(const char *text, const struct unit *units,
                       int (*compare)(const char *, const char *))
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return -1;
    end += strspn(end, " ");
    for (; units->suffix; units++)
        if (compare(end, units->suffix) == 0)
            return number * units->size;
    return -1;
}

static struct error *store_time(const char *option, const char *text, double time, int64_t *out)
{
    if (time > LONGEST_TIME_DAYS * 86400.0 * SECOND)
        return error_new(ERROR_USAGE, "%s %s is over the limit of %d days", option, text,
                         LONGEST_TIME_DAYS);
    *out = time;
    return NULL;
}

static const struct unit time_units[] = {
    {"", SECOND},         {"ms", MILLISECOND},  {"s", SECOND},         {"m", 60 * SECOND},
    {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND}, {0}};

struct error *parse_time(const char *option, const char *text, int64_t *out)
{
    double time = quantity(text, time_units, strcmp);
    if (time >= 1)
        return store_time(option, text, time, out);
    return error_new(ERROR_USAGE, "%s takes a time above zero, such as 500ms, 2s or 5m, not '%s'",
                     option, text);
}

struct error *parse_time_or_zero(const char *option, const char *text, int64_t *out)
{
    *out = 0;
    return quantity(text, time_units, strcmp) == 0 ? NULL : parse_time(option, text, out);
}

struct error *parse_short_time(const char *option, const char *text, int64_t *out)
{
    static const struct unit units[] = {{"", 1},       {"ns", 1}, {"us", 1e3}, {"ms", MILLISECOND},
                                        {"s", SECOND}, {0}};
    double time = quantity(text, units, strcmp);
    if (time >= 0)
        return store_time(option, text, time, out);
    return error_new(ERROR_USAGE, "%s takes nanoseconds, or a time such as 80us or 5ms, not '%s'",
                     option, text);
}

struct error *parse_size(const char *option, const char *text, size_t most_mb, size_t *out)
{
    static const struct unit units[] = {
        {"", 1},     {"B", 1},         {"K", 1e3}, {"KB", 1e3}, {"KiB", 1 << 10}, {"M", 1e6},
        {"MB", 1e6}, {"MiB", 1 << 20}, {"G", 1e9}, {"GB", 1e9}, {"GiB", 1 << 30}, {0}};
    double size = quantity(text, units, strcasecmp);
    if (size < 1)
        return error_new(ERROR_USAGE, "%s takes a size above zero, such as 500KB or 20MB, not '%s'",
                         option, text);
    if (size > most_mb * 1e6)
        return error_new(ERROR_USAGE, "%s %s is over the limit of %zuMB", option, text, most_mb);
    *out = size;
    return NULL;
}

struct error *parse_choice(const char *option, const char *text, const char *choices, int *out)
{
    const char *choice = choices;
    for (int index = 0; *choice; index++) {
        size_t size = strcspn(choice, "|");
        if (strlen(text) == size && strncasecmp(text, choice, size) == 0) {
            *out = index;
            return NULL;
        }
        choice += size + (choice[size] == '|');
    }
    return error_new(ERROR_USAGE, "%s takes %s, not '%s'", option, choices, text);
}

struct error *parse_signal(const char *option, const char *text, int *out)
{
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"none", 0},       {"hup", SIGHUP},   {"int", SIGINT},   {"quit", SIGQUIT},
                   {"abrt", SIGABRT}, {"kill", SIGKILL}, {"usr1", SIGUSR1}, {"usr2", SIGUSR2},
                   {"alrm", SIGALRM}, {"term", SIGTERM}};
    const char *name = strncasecmp(text, "sig", 3) == 0 ? text + 3 : text;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (strcasecmp(name, signals[i].name) == 0) {
            *out = signals[i].number;
            return NULL;
        }
    }
    size_t number = 0;
    SCOPED(error) struct error *error = parse_count(option, text, 1, &number);
    if (error || number > (size_t)SIGRTMAX)
        return error_new(ERROR_USAGE,
                         "%s takes none, or a signal such as sigterm, sigkill or 2, not '%s'",
                         option, text);
    *out = number;
    return NULL;
}

struct error *parse_rank(const char *option, const char *text, int32_t *out)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT32_MAX)
        return error_new(ERROR_USAGE, "%s takes a number from 0, not '%s'", option, text);
    *out = number;
    return NULL;
}

struct error *parse_count(const char *option, const char *text, size_t minimum, size_t *out)
{
    unsigned long long number = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || number < minimum || number > LARGEST_COUNT)
        return error_new(ERROR_USAGE, "%s takes a whole number from %zu to %d, not '%s'", option,
                         minimum, LARGEST_COUNT, text);
    *out = number;
    return NULL;
}

struct error *check_step_entry(const char *text)
{
    const char *colon = strchr(text, ':');
    size_t limit = sizeof(((struct wire_request *)NULL)->step_entry);
    if (!colon || colon == text || !colon[1] || strlen(text) >= limit)
        return error_new(ERROR_USAGE,
                         "--step-entry takes MODULE:FUNCTION in under %zu bytes, such as "
                         "train:Trainer.step, not '%s'",
                         limit, text);
    return NULL;
}
