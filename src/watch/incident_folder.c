#include "watch/incident_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "trace/store/layout.h"

#define DRAFT ".draft"
#define MOST_OF_STORE 4 // an incident's traces take at most one part in this many

static int open_folder(int parent, const char *name)
{
    mkdirat(parent, name, 0700);
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_incidents(const struct watch_options *options)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" STORE_INCIDENTS, options->folder);
    return open_folder(AT_FDCWD, path);
}

void incident_remove_draft(const struct watch_options *options)
{
    static const char *const names[] = {INCIDENT_FILE, "slow.tap", "normal.tap", "evidence.tap"};
    SCOPED(fd) int incidents = open_incidents(options);
    SCOPED(fd)
    int draft = openat(incidents, DRAFT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (size_t i = 0; draft >= 0 && i < COUNT_OF(names); i++)
        unlinkat(draft, names[i], 0);
    unlinkat(incidents, DRAFT, AT_REMOVEDIR);
}

static int create_in(int folder, const char *name)
{
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static struct error *copy_in(int folder, struct incident_file file)
{
    SCOPED(fd) int copy = create_in(folder, file.name);
    if (copy >= 0 && file_copy(file.fd, copy) && fsync(copy) == 0)
        return NULL;
    struct error *error = error_os(errno, "cannot write %s", file.name);
    unlinkat(folder, file.name, 0);
    return error;
}

static void add_files(int folder, json_t *description, const struct incident_file *files,
                      size_t count, uint64_t room)
{
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (files[i].fd < 0 || fstat(files[i].fd, &status) != 0 || !status.st_size)
            continue;
        SCOPED(error)
        struct error *error =
            (uint64_t)status.st_size <= room
                ? copy_in(folder, files[i])
                : error_new(ERROR_FAILED, "%s is too large for the store; raise --max-size",
                            files[i].name);
        if (!error) {
            room -= status.st_size;
            json_array_append_new(names, json_string(files[i].name));
        } else if (!json_is_string(json_object_get(description, "failure"))) {
            json_object_set_new(description, "failure", json_string(error->message));
        }
    }
    json_object_set_new(description, "files", names);
}

static bool describe(int folder, const json_t *description)
{
    SCOPED(memory) char *text = json_dumps(description, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    SCOPED(fd) int file = create_in(folder, INCIDENT_FILE);
    return text && file >= 0 && dprintf(file, "%s\n", text) > 0 && fsync(file) == 0;
}

struct error *incident_save(const struct watch_options *options, json_t *description,
                            const struct incident_file *files, size_t count)
{
    const char *id = json_text(description, "id");
    if (!id)
        return error_no_memory();
    incident_remove_draft(options);
    SCOPED(fd) int incidents = open_incidents(options);
    SCOPED(fd) int draft = incidents < 0 ? -1 : open_folder(incidents, DRAFT);
    if (draft >= 0) {
        add_files(draft, description, files, count, options->limits.bytes / MOST_OF_STORE);
        if (describe(draft, description) && renameat(incidents, DRAFT, incidents, id) == 0)
            return NULL;
    }
    struct error *error = error_os(errno, "cannot keep it in '%s'", options->folder);
    incident_remove_draft(options);
    return error;
}
