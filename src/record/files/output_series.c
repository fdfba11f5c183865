#include "record/files/output_series.h"

#include <glob.h>
#include <string.h>

#include "base/bytes.h"
#include "base/words.h"

#define EXTENSION ".tap"
#define MARKER 918273645546372819 // a number that no name holds by chance
#define DIGITS_OF(number) #number
#define TEXT_OF(number) DIGITS_OF(number)

/** Of the last part of a path, or the end if it has none. "run-0.5" and "a.b-c" have none. */
static const char *extension_of(const char *path)
{
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *dot = strrchr(base, '.'), *end = base + strlen(base);
    if (!dot || dot == base || dot + 1 == end)
        return end;
    return dot + 1 + strspn(dot + 1, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") == end
               ? dot
               : end;
}

static bool ends_with_extension(const char *name)
{
    return strcmp(extension_of(name), EXTENSION) == 0;
}

struct error *output_pattern_complete(const struct output_request *request, char **out)
{
    struct output_facts facts = request->facts;
    facts.number = 1;
    SCOPED(memory) char *example = NULL;
    struct error *error = output_name(request->pattern, &facts, &example);
    if (error)
        return error;
    SCOPED(buffer) struct buffer pattern = {0};
    if (request->folder && *example != '/') {
        for (const char *at = request->folder; *at; at++)
            buffer_append(&pattern, *at == '%' ? "%%" : at, 1 + (*at == '%'));
        buffer_text(&pattern, "/");
    }
    // The dots of a host's name, which %h may bring, make no extension.
    const char *extension = extension_of(request->pattern);
    buffer_append(&pattern, request->pattern, extension - request->pattern);
    bool is_numbered = request->is_series && !output_pattern_counts(request->pattern);
    if (is_numbered)
        buffer_text(&pattern, ".%i");
    bool is_device = starts_with(example, "/dev/") && !starts_with(example, "/dev/shm/");
    bool lacks_one = !*extension && (is_numbered || !ends_with_extension(example));
    buffer_text(&pattern,
                request->adds_extension && lacks_one && !is_device ? EXTENSION : extension);
    *out = strdup(buffer_string(&pattern));
    return *out && !pattern.failed ? NULL : (free(TAKE(*out)), error_no_memory());
}

struct error *output_series_highest(const char *pattern, struct output_facts facts, size_t *number,
                                    char **path)
{
    facts.number = MARKER;
    SCOPED(memory) char *marked = NULL;
    struct error *error = output_name(pattern, &facts, &marked);
    if (error)
        return error;
    const char *marker = strstr(marked, TEXT_OF(MARKER));
    if (!marker)
        return NULL;
    SCOPED(buffer) struct buffer wildcard = {0};
    for (const char *at = marked; at < marker; at++)
        buffer_printf(&wildcard, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_text(&wildcard, "[1-9]*");
    __attribute__((cleanup(globfree))) glob_t found = {0};
    if (glob(buffer_string(&wildcard), GLOB_NOSORT, NULL, &found) != 0)
        return NULL;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (strlen(found.gl_pathv[i]) < (size_t)(marker - marked))
            continue;
        facts.number = strtoull(found.gl_pathv[i] + (marker - marked), NULL, 10);
        SCOPED(memory) char *name = NULL;
        if (facts.number <= *number || facts.number >= MARKER)
            continue;
        if ((error = output_name(pattern, &facts, &name)))
            return error;
        if (access(name, F_OK) == 0) {
            *number = facts.number;
            free(*path);
            *path = TAKE(name);
        }
    }
    return NULL;
}
