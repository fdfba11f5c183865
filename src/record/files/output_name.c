#include "record/files/output_name.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/bytes.h"
#include "base/variable.h"

/** *next is at the q, and moves to the closing brace. */
static struct error *append_variable(const char **next, char *const *environment,
                                     struct buffer *name)
{
    const char *variable = *next + 2, *end = (*next)[1] == '{' ? strchr(variable, '}') : NULL;
    if (!end || end == variable)
        return error_new(ERROR_USAGE, "%%q in -o takes a variable's name in braces, as %%q{RANK}");
    int size = MIN(end - variable, PATH_MAX);
    const char *value = variable_among(environment ?: environ, variable, size);
    if (!value)
        return error_new(ERROR_USAGE,
                         "-o names the variable %.*s, which is not set; set it, or put gputap "
                         "after the launcher that does",
                         size, variable);
    buffer_text(name, value);
    *next = end;
    return NULL;
}

static void append_time(struct buffer *name)
{
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
    buffer_text(name, stamp);
}

static void append_host(struct buffer *name)
{
    struct utsname system;
    uname(&system);
    buffer_text(name, system.nodename);
}

static struct error *expand(const char *pattern, const struct output_facts *facts, size_t number,
                            struct buffer *name)
{
    name->size = 0;
    struct error *error = NULL;
    for (const char *next = pattern; *next && !error; next++) {
        // Any other % stands for itself.
        bool is_field = *next == '%' && next[1] && strchr("hptinq%", next[1]);
        if (!is_field || *++next == '%')
            buffer_append(name, next, 1);
        else if (*next == 'h')
            append_host(name);
        else if (*next == 'p')
            buffer_printf(name, "%d", facts->pid);
        else if (*next == 't')
            append_time(name);
        else if (*next == 'q')
            error = append_variable(&next, facts->environment, name);
        else
            buffer_printf(name, "%zu", number);
    }
    if (!error && !*buffer_string(name))
        return name->failed ? error_no_memory() : error_new(ERROR_USAGE, "-o needs a file's name");
    return error;
}

struct error *output_pattern_check(const char *pattern, char *const *environment)
{
    SCOPED(buffer) struct buffer name = {0};
    return expand(pattern, &(struct output_facts){.environment = environment}, 1, &name);
}

bool output_pattern_counts(const char *pattern)
{
    for (const char *next = pattern; (next = strchr(next, '%')) && next[1]; next += 2) {
        if (next[1] == 'i' || next[1] == 'n')
            return true;
        if (next[1] == 'q' && strchr(next, '}'))
            next = strchr(next, '}') - 1;
    }
    return false;
}

struct error *output_name(const char *pattern, const struct output_facts *facts, char **out)
{
    SCOPED(buffer) struct buffer name = {0};
    size_t number = MAX(facts->number, 1);
    struct error *error;
    while (!(error = expand(pattern, facts, number, &name)) && !facts->number &&
           output_pattern_counts(pattern) && lstat(buffer_string(&name), &(struct stat){0}) == 0)
        number++;
    if (error)
        return error;
    return (*out = strdup(buffer_string(&name))) ? NULL : error_no_memory();
}
