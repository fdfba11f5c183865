#include "record/launch/probe_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/random.h"
#include "base/variable.h"
#include "base/words.h"
#include "record/probe_image.h"

#define FOLDER_VARIABLE "GPUTAP_PROBE_DIR"
#define PREFIX "libgputap-probe-"
#define KEPT_SECONDS (60 * 24 * 3600) // longer than jobs run

bool probe_file_is_named(const char *path, size_t size)
{
    return memmem(path, size, "/" PREFIX, strlen("/" PREFIX));
}

static bool is_trusted(const struct stat *status)
{
    return (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/** Whether nobody else can move the folder aside for one of their own. Its path has no links. */
static bool has_safe_parents(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s", folder);
    struct stat root, status;
    if (stat("/", &root) != 0)
        return false;
    while (*strrchr(path, '/') = '\0', *path) {
        if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
            return false;
        if (status.st_uid == root.st_uid) // who is nobody in a user namespace
            status.st_uid = 0;
        if (status.st_mode & S_ISVTX)
            status.st_mode = 0;
        if (!is_trusted(&status))
            return false;
    }
    return true;
}

/** Root's are open to all whatever the umask, for a job that changes its user. */
static bool open_if_roots(const char *folder)
{
    return geteuid() != 0 || chmod(folder, 0755) == 0;
}

/** NULL if the file can be used; otherwise why not. */
static const char *check_file(int folder, const char *name, const void *image, size_t size)
{
    SCOPED(fd) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    if (!is_trusted(&status) || (size_t)status.st_size != size)
        return "the file was changed";
    void *mapped = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED)
        return "programs may not run from there";
    bool is_same = memcmp(mapped, image, size) == 0;
    munmap(mapped, size);
    futimens(fd, NULL);
    return is_same ? NULL : "the file was changed";
}

static const char *write_file(int folder, const char *name, const void *image, size_t size)
{
    char draft[NAME_MAX];
    snprintf(draft, sizeof(draft), "%s.%" PRIx64, name, random_number());
    SCOPED(fd) int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return strerror(errno);
    bool is_written = file_write(fd, image, size) && fchmod(fd, 0555) == 0;
    const char *problem = is_written ? check_file(folder, draft, image, size) : strerror(errno);
    // Another launch may have been quicker. Over NFS, replacing its file would crash its job.
    if (!problem && linkat(folder, draft, folder, name, 0) != 0 &&
        check_file(folder, name, image, size) && renameat(folder, draft, folder, name) != 0)
        problem = strerror(errno);
    unlinkat(folder, draft, 0);
    return problem;
}

static void remove_unused(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (starts_with(entry->d_name, PREFIX) &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            MAX(status.st_atime, status.st_mtime) < time(NULL) - KEPT_SECONDS)
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

/** The user answers for the parents of a folder that `is_chosen`. */
static const char *try_folder(const char *wanted, bool is_chosen, char path[PATH_MAX], int *hold)
{
    char folder[PATH_MAX], name[64];
    snprintf(folder, sizeof(folder), "%s/", wanted);
    file_make_parents(folder, open_if_roots);
    if (!realpath(wanted, folder))
        return errno == ENOENT ? "it cannot be made" : strerror(errno);
    if (strpbrk(folder, " \t\n:$"))
        return "LD_PRELOAD cannot take a blank, ':' or '$'";
    SCOPED(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    if (!is_trusted(&status) || (!is_chosen && !has_safe_parents(folder)))
        return "other users can change it";
    size_t size;
    const void *image = probe_image(&size);
    snprintf(name, sizeof(name), PREFIX "%016" PRIx64 ".so", (uint64_t)XXH3_64bits(image, size));
    if (check_file(fd, name, image, size)) {
        const char *problem = write_file(fd, name, image, size);
        if (problem)
            return problem;
        remove_unused(folder);
    }
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return strerror(ENAMETOOLONG);
    flock(fd, LOCK_SH | LOCK_NB);
    *hold = take_fd(&fd);
    return NULL;
}

struct error *probe_file_get(char path[PATH_MAX], int *hold)
{
    const char *chosen = variable_value(FOLDER_VARIABLE), *problem;
    if (chosen)
        return (problem = try_folder(chosen, true, path, hold))
                   ? error_new(ERROR_FAILED,
                               "cannot keep the probe in '%s': %s; set " FOLDER_VARIABLE
                               " to another folder",
                               chosen, problem)
                   : NULL;

    char own[32];
    snprintf(own, sizeof(own), "gputap-probe-%u", geteuid());
    // Root's home is closed to a job that changes its user, and temporary folders get cleaned.
    const char *const places[][2] = {
        {geteuid() == 0 ? "/var/cache" : NULL, "gputap-probe"},
        {getenv("XDG_CACHE_HOME"), "gputap-probe"},
        {getenv("HOME"), ".cache/gputap-probe"},
        {getenv("TMPDIR"), own},
        {"/var/tmp", own},
        {"/tmp", own},
        {"/dev/shm", own},
    };
    SCOPED(buffer) struct buffer tried = {0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i][0] || *places[i][0] != '/' || access(places[i][0], F_OK) != 0)
            continue;
        char folder[PATH_MAX];
        snprintf(folder, sizeof(folder), "%s/%s", places[i][0], places[i][1]);
        if (!(problem = try_folder(folder, false, path, hold)))
            return NULL;
        buffer_printf(&tried, "%s%s: %s", tried.size ? ", " : "", folder, problem);
    }
    return error_new(ERROR_FAILED,
                     "there is no place for the probe's file (%s); set " FOLDER_VARIABLE
                     " to a folder of your own from which programs may run",
                     buffer_string(&tried));
}
