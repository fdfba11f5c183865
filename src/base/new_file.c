#include "base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

static char *_Atomic open_draft;

static void remove_draft_and_die(int number)
{
    const char *draft = open_draft;
    if (draft)
        unlink(draft);
    raise(number);
}

static void watch_signals(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction once = {.sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND}, before;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(endings[i], &once, NULL);
    signal(SIGXFSZ, SIG_IGN); // a limit on file size should fail the write, not kill us
}

struct error *new_file_check(const char *path, bool force)
{
    struct stat old;
    if (!force && stat(path, &old) == 0 && S_ISREG(old.st_mode))
        return error_new(ERROR_FAILED,
                         "'%s' exists; pass -f to overwrite it, or choose another name", path);
    return NULL;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

struct error *new_file_open(const char *path, bool force, struct new_file *file)
{
    struct error *error = new_file_check(path, force);
    if (error)
        return error;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || !old.st_nlink)) {
        file->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        return file->fd < 0 ? error_os(errno, "cannot open '%s'", path) : NULL;
    }
    file->path = exists ? realpath(path, NULL) : strdup(path);
    if (!file->path || (exists && access(path, W_OK) != 0))
        return error_os(errno, "cannot create '%s'", path);
    char *draft;
    int folder_size = basename(file->path) - file->path;
    if (asprintf(&draft, "%.*s.gputap-XXXXXX", folder_size, file->path) < 0)
        return error_no_memory();
    watch_signals();
    if ((file->fd = mkostemp(draft, O_CLOEXEC)) < 0) {
        error = error_os(errno, "cannot create '%s'", path);
        free(draft);
        return error;
    }
    open_draft = file->draft = draft;
    // Not every file system has modes and owners, and only root may give a file away.
    (void)!(exists && fchown(file->fd, old.st_uid, old.st_gid));
    fchmod(file->fd, exists ? old.st_mode & 0777 : default_mode());
    return NULL;
}

struct error *new_file_commit(struct new_file *file)
{
    if (file->draft && rename(file->draft, file->path) != 0)
        return error_os(errno, "cannot create '%s'", file->path);
    open_draft = NULL;
    free(TAKE(file->draft));
    return NULL;
}

void scoped_new_file(struct new_file *file)
{
    if (file->draft)
        unlink(file->draft);
    open_draft = NULL;
    free(file->draft);
    free(file->path);
}

struct error *copy_and_close(int from, int to, const char *path)
{
    SCOPED(fd) int output = to;
    return file_copy(from, output) && close(take_fd(&output)) == 0
               ? NULL
               : error_os(errno, "cannot write '%s'", path);
}
