#include "diagnose/flight/dump_files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <zlib.h>

#include "base/words.h"
#include "diagnose/flight/dump.h"
#include "diagnose/flight/rank_list.h"

#define MAX_DUMP_MIB 128
#define READ_SIZE (96 << 10)

DEFINE_SCOPED(gzFile_s, gzclose)

static int64_t rank_in_name(const char *name)
{
    const char *digit = name + strlen(name);
    while (digit > name && !isdigit((unsigned char)digit[-1]))
        digit--;
    while (digit > name && isdigit((unsigned char)digit[-1]))
        digit--;
    int64_t number = isdigit((unsigned char)*digit) ? strtoll(digit, NULL, 10) : UNKNOWN;
    return number > MAX_RANK ? UNKNOWN : number;
}

static struct error *add_file(dump_file_list *files, const char *path, const struct stat *status,
                              bool is_named)
{
    struct dump_file file = {strdup(path), rank_in_name(basename(path)), is_named, status->st_dev,
                             status->st_ino};
    if (file.path && vector_push(files, file))
        return NULL;
    free(file.path);
    return error_no_memory();
}

/** `folder` is empty or ends in a slash. */
static struct error *add_matches(dump_file_list *files, const char *folder, const char *prefix)
{
    DIR *listing = opendir(*folder ? folder : ".");
    if (!listing)
        return errno == ENOENT ? NULL : error_os(errno, "cannot list '%s'", folder);
    SCOPED(buffer) struct buffer path = {0};
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(listing));) {
        struct stat status;
        if (!starts_with(entry->d_name, prefix) || (entry->d_name[0] == '.' && !*prefix) ||
            fstatat(dirfd(listing), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        path.size = 0;
        buffer_printf(&path, "%s%s", folder, entry->d_name);
        error = add_file(files, buffer_string(&path), &status, false);
    }
    closedir(listing);
    return error;
}

static struct error *add_operand(dump_file_list *files, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return error_os(errno, "cannot open '%s'", path);
    if (exists && S_ISREG(status.st_mode))
        return add_file(files, path, &status, true);
    if (exists && !S_ISDIR(status.st_mode))
        return error_new(ERROR_FORMAT, "'%s' is no file or folder; save the dump as a file first",
                         path);
    const char *prefix = exists ? "" : basename(path);
    SCOPED(buffer) struct buffer folder = {0};
    buffer_append(&folder, path, strlen(path) - strlen(prefix));
    if (exists && *basename(path))
        buffer_text(&folder, "/");
    size_t before = files->count;
    struct error *error = *path ? add_matches(files, buffer_string(&folder), prefix) : NULL;
    if (error || files->count > before)
        return error;
    return error_new(ERROR_NOT_FOUND,
                     "there is no file %s '%s'; give the dumps' folder, or the prefix in the job's "
                     "TORCH_FR_DUMP_TEMP_FILE",
                     exists ? "in" : "whose path starts with", path);
}

static int by_rank_and_identity(const struct dump_file *a, const struct dump_file *b)
{
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->device, b->device) ?: COMPARE(a->inode, b->inode);
}

static int named_first(const void *left, const void *right)
{
    const struct dump_file *a = left, *b = right;
    return by_rank_and_identity(a, b) ?: COMPARE(b->is_named, a->is_named);
}

struct error *dump_files_find(const char *const *paths, size_t count, dump_file_list *out)
{
    for (size_t i = 0; i < count; i++) {
        struct error *error = add_operand(out, paths[i]);
        if (error)
            return error;
    }
    vector_sort(out, named_first);
    size_t kept = 0;
    VECTOR_EACH (file, out) {
        if (kept && by_rank_and_identity(&out->items[kept - 1], file) == 0)
            free(file->path);
        else
            out->items[kept++] = *file;
    }
    out->count = kept;
    return NULL;
}

void scoped_dump_files(dump_file_list *files)
{
    VECTOR_EACH (file, files)
        free(file->path);
    vector_free(files);
}

struct error *dump_file_load(const struct dump_file *file, struct buffer *out)
{
    SCOPED(gzFile_s) gzFile stream = gzopen(file->path, "rbe");
    if (!stream)
        return error_os(errno, "it cannot be opened");
    for (int got = READ_SIZE; got == READ_SIZE && (!out->size || dump_begins(out->data, out->size));
         out->size += MAX(got, 0)) {
        if (out->size > MAX_DUMP_MIB << 20)
            return error_new(ERROR_FORMAT, "it is larger than %d MiB", MAX_DUMP_MIB);
        uint8_t *room = buffer_room(out, READ_SIZE);
        if (!room)
            return error_no_memory();
        got = gzread(stream, room, READ_SIZE);
    }
    int problem;
    gzerror(stream, &problem);
    if (problem == Z_ERRNO)
        return error_os(errno, "it cannot be read");
    return problem == Z_OK ? NULL
                           : error_new(ERROR_FORMAT, "its gzip data is damaged or cut short");
}
