#include "cli/diagnose_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/new_file.h"
#include "cli/cli.h"
#include "cli/page_file.h"

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool is_among(const char *path, struct path_list inputs)
{
    for (size_t i = 0; i < inputs.count; i++)
        if (is_same_file(path, inputs.items[i]))
            return true;
    return false;
}

static const char *folder_of(const char *path, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
    return folder;
}

/** Also for files that do not exist yet. */
static bool is_same_place(const char *one, const char *other)
{
    char a[PATH_MAX], b[PATH_MAX];
    return is_same_file(one, other) || (strcmp(basename(one), basename(other)) == 0 &&
                                        is_same_file(folder_of(one, a), folder_of(other, b)));
}

static struct error *check_file(const char *option, const char *path, bool force,
                                const struct examine_request *request)
{
    if (!path)
        return NULL;
    if (!*path || strcmp(path, "-") == 0)
        return error_new(ERROR_USAGE, "%s needs a file's name, as the report goes to the output",
                         option);
    if (is_among(path, request->kernel_logs) || is_among(path, request->flight_dumps))
        return error_new(ERROR_FAILED, "'%s' is to be examined; give %s another name", path,
                         option);
    struct stat old;
    char folder[PATH_MAX];
    bool exists = stat(path, &old) == 0;
    if (exists && S_ISDIR(old.st_mode))
        return error_new(ERROR_FAILED, "'%s' is a folder; give %s a file's name", path, option);
    if (faccessat(AT_FDCWD, exists ? path : folder_of(path, folder), W_OK, AT_EACCESS) != 0)
        return error_os(errno, "cannot create '%s'", path);
    return new_file_check(path, force);
}

struct error *diagnose_files_check(const struct diagnose_files *files,
                                   const struct examine_request *request)
{
    if (files->evidence && files->page && is_same_place(files->evidence, files->page))
        return error_new(ERROR_USAGE, "-o and --html both name '%s'; give each its own file",
                         files->page);
    return check_file("-o", files->evidence, files->force, request)
               ?: check_file("--html", files->page, files->force, request);
}

static struct error *save_as_asked(const struct diagnose_files *files, int evidence)
{
    SCOPED(new_file) struct new_file file = {0};
    return new_file_open(files->evidence, files->force, &file)
               ?: copy_and_close(evidence, file.fd, files->evidence) ?: new_file_commit(&file);
}

struct error *diagnose_save_evidence(const struct diagnose_files *files, int evidence)
{
    SCOPED(error) struct error *error = save_as_asked(files, evidence);
    if (!error) {
        cli_say("Saved %s", files->evidence);
        return NULL;
    }
    char spare[PATH_MAX];
    snprintf(spare, sizeof(spare), "%s/gputap-evidence-XXXXXX.tap", getenv("TMPDIR") ?: "/tmp");
    int fd = mkostemps(spare, strlen(".tap"), O_CLOEXEC);
    if (fd < 0)
        return TAKE(error);
    SCOPED(error) struct error *second = copy_and_close(evidence, fd, spare);
    if (!second)
        return error_new(error->code, "%s; the evidence is in %s instead", error->message, spare);
    unlink(spare);
    return TAKE(error);
}

struct error *diagnose_save_page(const struct diagnose_files *files, struct trace *trace)
{
    if (trace_has_file(trace, files->page))
        return error_new(ERROR_FAILED, "'%s' is the evidence itself; give --html another name",
                         files->page);
    struct run run = {.name = "Evidence", .trace = trace};
    return page_file_save(&(struct viewing){.name = run.name, .runs = &run, .run_count = 1},
                          files->page, files->force, 0);
}
