#include "process/file_rights.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/proc.h"

#define PINNED (O_PATH | O_CLOEXEC)
#define MAX_DEPTH 64
#define MAX_LINKS 40

struct walk {
    int places[1 + MAX_DEPTH]; // from the root to where the walk stands
    size_t depth, links;
};

struct opening {
    const struct file_rights *rights;
    const char *path;
    int root, file;
};

/** The last of the four ids on the line is the one for files. */
static bool read_file_id(const char *status, const char *key, unsigned *id)
{
    const char *ids = proc_field(status, key);
    return ids && sscanf(ids, "%*u %*u %*u %u", id) == 1;
}

struct file_rights file_rights_of(pid_t pid)
{
    struct file_rights rights = {.pid = pid};
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    if (!status || !read_file_id(status, "Uid", &rights.user) ||
        !read_file_id(status, "Gid", &rights.group))
        return (struct file_rights){0};
    SCOPED(fd) int root = proc_open(O_PATH, "/proc/%d/root", pid);
    struct stat theirs, ours;
    // Without privileges we cannot see the root of a job that is not dumpable, nor give it
    // anything.
    rights.has_own_root = fstat(root, &theirs) == 0 && stat("/", &ours) == 0
                              ? theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino
                              : geteuid() == 0;
    return rights;
}

/** Of this thread alone, which libc's setgroups is not. */
static bool assume(const struct file_rights *rights)
{
    if (rights->user == geteuid())
        return true;
    setfsgid(rights->group);
    setfsuid(rights->user);
    return syscall(SYS_setgroups, 0, NULL) == 0 && (gid_t)setfsgid(-1) == rights->group &&
           (uid_t)setfsuid(-1) == rights->user;
}

static void ascend(struct walk *walk, size_t steps)
{
    for (; steps && walk->depth; steps--)
        close(walk->places[walk->depth--]);
}

/** Links are read as text, so that those of /proc lead nowhere else than any other. */
static bool follow(struct walk *walk, char *path)
{
    if (*path == '/')
        ascend(walk, walk->depth);
    for (const char *name; (name = strsep(&path, "/"));) {
        if (strcmp(name, "..") == 0) {
            ascend(walk, 1);
        } else if (*name && strcmp(name, ".") != 0) {
            SCOPED(fd) int next = openat(walk->places[walk->depth], name, PINNED | O_NOFOLLOW);
            char target[PATH_MAX] = "";
            if (next < 0 || walk->depth == MAX_DEPTH)
                return false;
            if (readlinkat(next, "", target, sizeof(target) - 1) < 0)
                walk->places[++walk->depth] = take_fd(&next);
            else if (++walk->links > MAX_LINKS || !follow(walk, target))
                return false;
        }
    }
    return true;
}

/** Where there is no openat2: before Linux 5.6, and under a filter of that age. */
static int pin_by_walking(const struct opening *opening)
{
    struct walk walk = {.places = {opening->root}};
    SCOPED(memory) char *path = strdup(opening->path);
    int pinned = path && follow(&walk, path) && walk.depth ? walk.places[walk.depth--] : -1;
    ascend(&walk, walk.depth);
    return pinned;
}

static int pin(const struct opening *opening)
{
    struct open_how how = {.flags = PINNED, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int pinned = syscall(SYS_openat2, opening->root, opening->path, &how, sizeof(how));
    return pinned < 0 && (errno == ENOSYS || errno == EPERM) ? pin_by_walking(opening) : pinned;
}

static void *open_as_job(void *context)
{
    struct opening *opening = context;
    SCOPED(fd) int pinned = assume(opening->rights) ? pin(opening) : -1;
    // Opening a device can act, and so can reading a file of /proc or /sys, which has no blocks.
    struct stat status;
    if (fstat(pinned, &status) == 0 && S_ISREG(status.st_mode) && status.st_blocks)
        opening->file = proc_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", pinned);
    return NULL;
}

int file_rights_open(const struct file_rights *rights, const char *path)
{
    if (!rights->pid || *path != '/')
        return -1;
    SCOPED(fd) int root = proc_open(O_PATH, "/proc/%d/root", rights->pid);
    if (root < 0 && !rights->has_own_root)
        root = open("/", PINNED);
    struct opening opening = {rights, path, root, -1};
    // The job's identity ends with the thread, so nothing has to be restored.
    pthread_t thread;
    if (root >= 0 && pthread_create(&thread, NULL, open_as_job, &opening) == 0)
        pthread_join(thread, NULL);
    return opening.file;
}
