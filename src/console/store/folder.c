// Blobs as files.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "console/store/blobs_driver.h"

// The database is likely on the same disk, and needs room even to delete a record.
#define MOST_KEPT_FREE (256 << 20)
#define TINY 4096

struct folder {
    struct blobs blobs;
    char root[PATH_MAX / 2];
};

static void path_of(struct blobs *blobs, const char *key, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", ((struct folder *)blobs)->root, key);
}

/** BUSY, so that an agent keeps its result and comes again. */
static struct error *failure(const char *verb, const char *path)
{
    return error_new(ERROR_BUSY, "cannot %s '%s': %m; check its disk and permissions", verb, path);
}

static bool flush_parent(const char *path)
{
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(parent, sizeof(parent), "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    SCOPED(fd) int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

static bool has_room(const char *root, size_t size)
{
    struct statvfs disk;
    if (size <= TINY || statvfs(root, &disk) || !disk.f_blocks)
        return true;
    uint64_t kept_free = MIN(disk.f_blocks * disk.f_frsize / 4, MOST_KEPT_FREE);
    return disk.f_bavail * disk.f_frsize >= kept_free + size;
}

static struct error *put(struct blobs *blobs, const char *key, const void *data, size_t size)
{
    const char *root = ((struct folder *)blobs)->root;
    if (!has_room(root, size))
        return error_new(ERROR_BUSY, "the disk of '%s' is full; delete records, or enlarge it",
                         root);
    char path[PATH_MAX], draft[PATH_MAX];
    path_of(blobs, key, path);
    // No key has a '~'. What a crash leaves goes with its folder.
    snprintf(draft, sizeof(draft), "%.*s/~XXXXXX", (int)(strrchr(path, '/') - path), path);
    SCOPED(fd) int fd = file_make_parents(path, flush_parent) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (fd >= 0 && file_write(fd, data, size) && fsync(fd) == 0 && rename(draft, path) == 0 &&
        flush_parent(path))
        return NULL;
    struct error *error = failure("write", path);
    if (fd >= 0)
        unlink(draft);
    return error;
}

static struct error *get(struct blobs *blobs, const char *key, struct buffer *out)
{
    char path[PATH_MAX];
    path_of(blobs, key, path);
    SCOPED(file) FILE *file = fopen(path, "rbe");
    struct stat status;
    if (file ? fstat(fileno(file), &status) : errno != ENOENT && errno != ENOTDIR)
        return failure("read", path);
    if (!file || !S_ISREG(status.st_mode))
        return error_new(ERROR_NOT_FOUND, "the file '%s' is not in the store", key);
    size_t size = status.st_size;
    uint8_t *room = buffer_room(out, size + 1);
    if (!room)
        return error_no_memory();
    if (fread(room, 1, size, file) != size)
        return failure("read", path);
    out->size += size;
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    if (place->level == 0 && type != FTW_DP)
        return 0;
    return remove(path) && errno != ENOENT ? -1 : 0;
}

static struct error *remove_folder(struct blobs *blobs, const char *folder)
{
    char path[PATH_MAX];
    path_of(blobs, folder, path);
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
        return failure("delete", path);
    return NULL;
}

static struct error *list(struct blobs *blobs, const char *folder, json_t *names)
{
    char path[PATH_MAX];
    path_of(blobs, folder, path);
    DIR *entries = opendir(path);
    if (!entries)
        return errno == ENOENT ? NULL : failure("list", path);
    bool failed = false;
    for (struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_type != DT_REG && blobs_is_key(entry->d_name))
            failed |= json_array_append_new(names, json_string(entry->d_name)) != 0;
    closedir(entries);
    return failed ? error_no_memory() : NULL;
}

static struct error *open_folder(const char *location, struct blobs **out)
{
    SCOPED(memory) struct folder *folder = calloc(1, sizeof(*folder));
    if (!folder)
        return error_no_memory();
    if (!*location || strlen(location) >= sizeof(folder->root))
        return error_new(ERROR_USAGE, "the data folder's path is empty or too long; give another");
    folder->blobs.driver = &folder_driver;
    snprintf(folder->root, sizeof(folder->root), "%s", location);
    char path[PATH_MAX];
    path_of(&folder->blobs, "", path);
    if (!file_make_parents(path, flush_parent) || access(path, W_OK))
        return failure("write", location);
    *out = &TAKE(folder)->blobs;
    return NULL;
}

static void close_folder(struct blobs *blobs)
{
    free(blobs);
}

const struct blobs_driver folder_driver = {open_folder, close_folder,  put,
                                           get,         remove_folder, list};
