#include "console/reports/workspace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/words.h"

#define DEFAULT_CACHE_BYTES UINT64_C(10000000000)
#define CACHE_FOLDER "%s/cache"
#define NAME_START "record-"
#define SECONDS_TO_LOCK 30

static _Atomic uint64_t used_bytes;

uint64_t cache_limit(const struct console *console)
{
    return console->options.cache_bytes ?: DEFAULT_CACHE_BYTES;
}

uint64_t cache_used(void)
{
    return used_bytes;
}

static bool make_folder(struct workspace *workspace)
{
    const char *data = workspace->console->options.data;
    char path[PATH_MAX];
    mkdir(data, 0700);
    snprintf(path, sizeof(path), CACHE_FOLDER, data);
    mkdir(path, 0700);
    snprintf(path, sizeof(path), CACHE_FOLDER "/" NAME_START "XXXXXX", data);
    if (!mkdtemp(path))
        return false;
    memcpy(workspace->path, path, sizeof(path));
    workspace->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return workspace->fd >= 0 && flock(workspace->fd, LOCK_SH) == 0;
}

struct error *workspace_open(struct console *console, uint64_t bytes, bool may_exceed,
                             struct workspace **out)
{
    if (bytes > cache_limit(console))
        return error_new(ERROR_UNSUPPORTED,
                         "this takes %.1f MB of the server's cache, which has %.1f MB; download "
                         "each node's file, or raise the server's --cache-size",
                         (double)bytes / 1e6, (double)cache_limit(console) / 1e6);
    SCOPED(workspace) struct workspace *workspace = malloc(sizeof(*workspace));
    if (!workspace)
        return error_no_memory();
    *workspace = (struct workspace){.console = console, .fd = -1, .bytes = bytes};
    if (atomic_fetch_add(&used_bytes, bytes) + bytes > cache_limit(console) && !may_exceed)
        return error_new(ERROR_BUSY, "other records fill the server's cache; ask again later");
    if (!make_folder(workspace))
        return error_new(ERROR_BUSY, "cannot write to the server's cache: %m; check its --data");
    *out = TAKE(workspace);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_folder(const char *path)
{
    nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace)
        return;
    remove_folder(workspace->path);
    scoped_fd(&workspace->fd);
    used_bytes -= workspace->bytes;
    free(workspace);
}

struct error *workspace_open_output(const struct workspace *workspace, const char *name, int *fd,
                                    uint64_t *size)
{
    SCOPED(fd)
    int file = openat(workspace->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return error_new(ERROR_NOT_FOUND, "the record's reader left no result; try again");
    *size = status.st_size;
    *fd = take_fd(&file);
    return NULL;
}

void workspaces_sweep(const struct console *console)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), CACHE_FOLDER, console->options.data);
    DIR *cache = opendir(path);
    for (const struct dirent *entry; cache && (entry = readdir(cache));) {
        snprintf(path, sizeof(path), CACHE_FOLDER "/%s", console->options.data, entry->d_name);
        SCOPED(fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (starts_with(entry->d_name, NAME_START) && fstat(fd, &status) == 0 &&
            time(NULL) - status.st_mtime > SECONDS_TO_LOCK && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_folder(path);
    }
    if (cache)
        closedir(cache);
}
