#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/vector.h"
#include "base/words.h"
#include "record/files/output_file.h"
#include "record/files/output_series.h"

#define MOST_RACES 10000 // for a number, with other recorders

struct saved_file {
    char *path;
    dev_t device;
    ino_t inode;
};

struct outputs {
    struct output_request request;
    char *pattern;             // as output_pattern_complete makes it
    bool counts;               // by the user's own %i, which passes over the names that are taken
    size_t number;             // of the last file of a series
    struct output_file *first; // until it is taken
    VECTOR(struct saved_file) saved;
};

static struct error *exists_already(const char *path)
{
    return error_new(ERROR_FAILED, "'%s' exists; pass -f to overwrite it, or another -o", path);
}

static bool is_standard_output(const char *path)
{
    struct stat named, out;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 && !S_ISCHR(out.st_mode) &&
           named.st_dev == out.st_dev && named.st_ino == out.st_ino;
}

static struct error *settle(const struct output_request *request, struct outputs *outputs)
{
    if (strcmp(request->pattern, "-") == 0 || is_standard_output(request->pattern))
        return error_new(ERROR_USAGE, "the summary goes to standard output; give -o a file");
    outputs->request = *request;
    outputs->counts = output_pattern_counts(request->pattern);
    struct error *error = output_pattern_complete(request, &outputs->pattern);
    if (error || !request->is_series || (request->force && !outputs->counts))
        return error;
    SCOPED(memory) char *highest = NULL;
    error = output_series_highest(outputs->pattern, request->facts, &outputs->number, &highest);
    return error ?: highest && !outputs->counts ? exists_already(highest) : NULL;
}

static struct error *next_name(struct outputs *outputs, char **out)
{
    struct output_facts facts = outputs->request.facts;
    facts.number = outputs->request.is_series ? ++outputs->number : 0;
    return output_name(outputs->pattern, &facts, out);
}

const char *output_export_name(const char *trace, const char *suffix, struct buffer *name)
{
    int stem = strlen(trace) - (ends_with(trace, ".tap") ? strlen(".tap") : 0);
    buffer_printf(name, "%.*s.%s", stem, trace, suffix);
    return buffer_string(name);
}

struct error *outputs_check(const struct output_request *request)
{
    SCOPED(outputs) struct outputs *outputs = calloc(1, sizeof(*outputs));
    if (!outputs)
        return error_no_memory();
    SCOPED(memory) char *name = NULL;
    struct error *error = settle(request, outputs) ?: next_name(outputs, &name);
    if (error)
        return error;
    struct stat status;
    if (lstat(name, &status) == 0 && !request->force)
        return exists_already(name);
    SCOPED(buffer) struct buffer export = {0};
    if (request->export_suffix && !request->force &&
        lstat(output_export_name(name, request->export_suffix, &export), &status) == 0)
        return exists_already(buffer_string(&export));
    bool exists = stat(name, &status) == 0;
    if (exists ? S_ISDIR(status.st_mode) : errno != ENOENT)
        return error_os(exists ? EISDIR : errno, "cannot create '%s'", name);
    if (exists && !S_ISREG(status.st_mode))
        return NULL;
    SCOPED(memory) char *place = exists ? realpath(name, NULL) : strdup(name);
    if (exists && !place) // it is in no folder, like the watch's memfd, and is written in place
        return NULL;
    return place && faccessat(AT_FDCWD, dirname(place), W_OK | X_OK, AT_EACCESS) == 0
               ? NULL
               : error_os(errno, "cannot create '%s'", name);
}

/** A killed gputap leaves its draft behind, and may have had our PID. NULL when out of memory. */
static char *name_draft(const char *destination)
{
    static _Atomic unsigned drafts;
    for (char *path; asprintf(&path, "%s.%d-%u", destination, getpid(), drafts++) >= 0; free(path))
        if (access(path, F_OK) != 0)
            return path;
    return NULL;
}

/** Sets errno if it fails. */
static bool create(struct output_file *file, bool force)
{
    if (force && file_is_regular(file->name) && (file->destination = realpath(file->name, NULL))) {
        file->path = name_draft(file->destination);
        force = false;
    } else {
        file->path = strdup(file->name);
    }
    if (!file->path)
        return false;
    bool is_new = access(file->path, F_OK) != 0;
    file->fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC | (force ? O_TRUNC : O_EXCL), 0666);
    file->is_unused = is_new && file->fd >= 0;
    return file->fd >= 0;
}

struct error *outputs_next(struct outputs *outputs, struct output_file **out)
{
    for (int races = 0; !outputs->first; races++) {
        SCOPED(output_file) struct output_file *file = malloc(sizeof(*file));
        if (!file)
            return error_no_memory();
        *file = (struct output_file){.fd = -1};
        struct error *error = next_name(outputs, &file->name);
        if (error)
            return error;
        if (create(file, outputs->request.force && !outputs->counts))
            outputs->first = TAKE(file);
        else if (errno != EEXIST)
            return error_os(errno, "cannot create '%s'", file->path ?: file->name);
        else if (races == MOST_RACES || !(outputs->counts || outputs->request.is_series))
            return exists_already(file->path);
    }
    *out = TAKE(outputs->first);
    return NULL;
}

struct error *outputs_open(const struct output_request *request, struct outputs **out)
{
    SCOPED(outputs) struct outputs *outputs = calloc(1, sizeof(*outputs));
    if (!outputs)
        return error_no_memory();
    struct output_file *first = NULL;
    struct error *error = settle(request, outputs) ?: outputs_next(outputs, &first);
    if (error)
        return error;
    outputs->first = first;
    *out = TAKE(outputs);
    return NULL;
}

void output_file_use(struct output_file *file)
{
    file->is_unused = false;
    if (file->destination && rename(file->path, file->destination) == 0) {
        free(file->path);
        file->path = TAKE(file->destination);
    }
}

void output_file_free(struct output_file *file)
{
    if (!file)
        return;
    scoped_fd(&file->fd);
    if (file->is_unused)
        unlink(file->path);
    free(file->name);
    free(file->path);
    free(file->destination);
    free(file);
}

/** Someone may have moved it away, and put another file in its place. */
static void remove_if_ours(const struct saved_file *file)
{
    struct stat status;
    if (lstat(file->path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_dev == file->device && status.st_ino == file->inode)
        unlink(file->path);
}

struct error *outputs_save(struct outputs *outputs, struct output_file *file, size_t kept)
{
    output_file_use(file);
    if (file->destination)
        return error_new(ERROR_FAILED, "cannot replace '%s'; the trace is in '%s'",
                         file->destination, file->path);
    struct stat status = {0};
    stat(file->path, &status);
    if (!vector_push(&outputs->saved,
                     (struct saved_file){file->name, status.st_dev, status.st_ino}))
        return error_no_memory();
    const char *name = TAKE(file->name);
    if (kept && outputs->saved.count > kept) {
        struct saved_file *oldest = outputs->saved.items;
        remove_if_ours(oldest);
        free(oldest->path);
        vector_drop_first(&outputs->saved, 1);
    }
    if (outputs->request.saved)
        outputs->request.saved(outputs->request.context, name);
    return NULL;
}

const char *outputs_saved(const struct outputs *outputs, size_t index)
{
    return index < outputs->saved.count ? outputs->saved.items[index].path : NULL;
}

const char *outputs_last_saved(const struct outputs *outputs)
{
    return outputs->saved.count ? vector_last(&outputs->saved)->path : NULL;
}

void outputs_close(struct outputs *outputs)
{
    if (!outputs)
        return;
    output_file_free(outputs->first);
    VECTOR_EACH (file, &outputs->saved)
        free(file->path);
    vector_free(&outputs->saved);
    free(outputs->pattern);
    free(outputs);
}
