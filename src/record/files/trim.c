#include "record/files/trim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

bool clip_plans_fill(clip_plans *plans, size_t count)
{
    while (plans->count < count)
        if (!vector_push(plans, (struct clip_plan){0}))
            return false;
    return true;
}

void clip_plans_free(clip_plans *plans)
{
    VECTOR_EACH (plan, plans)
        scoped_clip_plan(plan);
    vector_free(plans);
}

static struct error *write_trimmed(const char *path, int fd, const struct clip_plan *plans,
                                   size_t count)
{
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    return trace_writer_open(fd, path, &writer)
               ?: trace_clip_by_plans(path, plans, count, writer)
                      ?: trace_writer_close(TAKE(writer));
}

/** A file without a name has no place beside it, so its contents are replaced. */
static struct error *trim_unnamed(const char *path, const struct clip_plan *plans, size_t count)
{
    SCOPED(fd) int copy = memfd_create("gputap-trimmed", MFD_CLOEXEC);
    struct error *error = copy < 0
                              ? error_os(errno, "cannot trim '%s' to its steps", path)
                              : write_trimmed(path, fcntl(copy, F_DUPFD_CLOEXEC, 0), plans, count);
    if (error)
        return error;
    SCOPED(fd) int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd < 0 || !file_copy(copy, fd) ? error_os(errno, "cannot write '%s'", path) : NULL;
}

struct error *trim_trace(const char *path, const struct clip_plan *plans, size_t count)
{
    struct stat status = {.st_nlink = 1};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return NULL;
    if (!status.st_nlink)
        return trim_unnamed(path, plans, count);
    SCOPED(memory) char *real = realpath(path, NULL);
    char *name;
    if (!real || asprintf(&name, "%s.XXXXXX", real) < 0)
        return error_os(errno, "cannot trim '%s' to its steps", path);
    SCOPED(memory) char *temporary = name;
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_os(errno, "cannot trim '%s' to its steps, in a file beside it", path);
    fchmod(fd, status.st_mode & 0777);

    struct error *error = write_trimmed(real, fd, plans, count);
    if (!error && rename(temporary, real) != 0)
        error = error_os(errno, "cannot replace '%s' with its trimmed copy", path);
    if (error)
        unlink(temporary);
    return error;
}
