#include "import/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/words.h"
#include "import/pickle/file.h"
#include "trace/format.h"
#include "trace/store/layout.h"
#include "trace/store/read.h"

#define SQLITE_MAGIC "SQLite format 3"
#define NSYS_REPORT_MAGIC "NVIDIA Tegra Profiler Report"

void scoped_inputs(struct inputs *inputs)
{
    VECTOR_EACH (input, &inputs->list)
        free(input->path);
    vector_free(&inputs->list);
}

static bool inputs_have(const struct inputs *inputs, const struct stat *status)
{
    VECTOR_EACH (input, &inputs->list)
        if (input->device == status->st_dev && input->inode == status->st_ino)
            return true;
    return false;
}

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static struct error *find_format(const char *path, enum input_format *format)
{
    char head[32] = "";
    SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, head, sizeof(head) - 1);
    if (got < 0)
        return error_os(errno, "cannot open trace '%s'", path);
    bool is_sqlite = starts_with(head, SQLITE_MAGIC);
    if (starts_with(head, NSYS_REPORT_MAGIC) ||
        (!is_sqlite && matches("*.@(nsys-rep|qdrep)", path)))
        return error_new(ERROR_UNSUPPORTED,
                         "'%s' is in the private format of Nsight Systems; run 'nsys export --type "
                         "sqlite' on it, and name the .sqlite file",
                         path);
    // The .tap reader says best what is wrong with a file that ends within its header.
    bool is_tap = got ? memcmp(head, TAP_MAGIC, MIN((size_t)got, strlen(TAP_MAGIC))) == 0
                      : matches("*.tap", path);
    *format = is_tap                     ? INPUT_TAP
              : is_sqlite                ? INPUT_NSYS
              : pickle_file_begins(path) ? INPUT_PICKLE
                                         : INPUT_CHROME;
    return NULL;
}

static struct error *add_file(struct inputs *inputs, const char *path, bool from_folder)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_os(errno, "cannot open trace '%s'", path);
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_FORMAT, "'%s' is not a regular file; save the trace to one first",
                         path);
    if (inputs_have(inputs, &status))
        return NULL;
    struct input input = {.from_folder = from_folder,
                          .device = status.st_dev,
                          .inode = status.st_ino,
                          .size = status.st_size};
    struct error *error = find_format(path, &input.format);
    if (error)
        return error;
    if (!vector_push(&inputs->list, input) || !(vector_last(&inputs->list)->path = strdup(path)))
        return error_no_memory();
    return NULL;
}

static int is_tap_name(const struct dirent *entry)
{
    return *entry->d_name != '.' && matches("*.tap", entry->d_name);
}

static int is_foreign_name(const struct dirent *entry)
{
    return *entry->d_name != '.' &&
           matches("*.@(json|gz|sqlite|sqlite3|pickle|pkl)", entry->d_name);
}

/** 'gunzip -k' leaves the same trace twice. */
static bool has_unpacked_twin(const char *file)
{
    char twin[PATH_MAX];
    snprintf(twin, sizeof(twin), "%.*s", (int)(strlen(file) - strlen(".gz")), file);
    return matches("*.@(json|pickle|pkl).gz", file) && access(twin, F_OK) == 0;
}

static struct error *add_folder(struct inputs *inputs, const char *path,
                                int (*is_wanted)(const struct dirent *), int *count)
{
    SCOPED(memory) struct dirent **entries = NULL;
    if ((*count = scandir(path, &entries, is_wanted, versionsort)) < 0)
        return error_os(errno, "cannot open trace '%s'", path);
    struct error *error = NULL;
    for (int i = 0; i < *count; i++) {
        char file[PATH_MAX + NAME_MAX + 1];
        snprintf(file, sizeof(file), "%s%s%s", path, matches("*/", path) ? "" : "/",
                 entries[i]->d_name);
        if (!error && !has_unpacked_twin(file))
            error = add_file(inputs, file, is_wanted == is_foreign_name);
        free(entries[i]);
    }
    return error;
}

static bool folder_has(const char *path, int (*is_wanted)(const struct dirent *))
{
    DIR *folder = opendir(path);
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) && !is_wanted(entry))
        continue;
    if (folder)
        closedir(folder);
    return entry;
}

static int is_other_trace(const struct dirent *entry)
{
    return is_foreign_name(entry) && strcmp(entry->d_name, INCIDENT_FILE) != 0;
}

bool inputs_hides_some(const char *path)
{
    return folder_has(path, is_tap_name) && folder_has(path, is_other_trace);
}

struct error *inputs_add(struct inputs *inputs, const char *path, bool wants_tap)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return add_file(inputs, path, false);
    if (store_is_at(path))
        return error_new(ERROR_USAGE,
                         "'%s' is a store, which is read alone; to join some of it with other "
                         "traces, save that with 'gputap import --from TIME --to TIME'",
                         path);
    int count = 0;
    struct error *error =
        add_folder(inputs, path, wants_tap ? is_tap_name : is_foreign_name, &count);
    if (!error && !count)
        error = add_folder(inputs, path, wants_tap ? is_foreign_name : is_tap_name, &count);
    if (!error && !count)
        return error_new(ERROR_NOT_FOUND,
                         "the folder '%s' holds no .tap file and no .json, .json.gz, .sqlite or "
                         ".pickle file; name a trace",
                         path);
    return error;
}
