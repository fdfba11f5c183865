#include "record/nodes/board.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"
#include "record/nodes/node_pattern.h"

// A slip is named HOST+TOKEN.STATE.
#define BUSY "busy"
#define FAILED "failed"
#define ENDED_JOB "ended"
#define DONE "done"
#define RUNNING "running"
#define SAVED "Saved "
#define OWN_PREFIX "gputap: "
#define PATIENCE (120 * SECOND)

static const char *inside(const char *folder, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

struct error *board_open(struct board *board, const char *pattern, const char *token)
{
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "%"));
    char wanted[PATH_MAX], path[PATH_MAX];
    snprintf(wanted, sizeof(wanted), "%.*s.%s", slash ? (int)(slash + 1 - pattern) : 0, pattern,
             token);
    if (mkdir(wanted, 0700) != 0)
        return error_os(errno, "cannot create '%s'", pattern);
    SCOPED(fd) int fd = -1;
    if (realpath(wanted, board->folder))
        fd = open(inside(board->folder, RUNNING, path), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_os(errno, "cannot create '%s'", pattern) : NULL;
}

static int is_slip(const struct dirent *entry)
{
    return strchr(entry->d_name, '+') != NULL;
}

static const char *state_of(const char *name)
{
    return (strrchr(name, '.') ?: ".") + 1;
}

static int is_busy(const struct dirent *entry)
{
    return is_slip(entry) && strcmp(state_of(entry->d_name), BUSY) == 0;
}

static int visit_slips(struct board *board, int (*is_wanted)(const struct dirent *),
                       void (*visit)(struct board *board, const char *path))
{
    SCOPED(memory) struct dirent **entries = NULL;
    int count = scandir(board->folder, &entries, is_wanted, versionsort);
    for (int i = 0; i < count; i++) {
        if (visit)
            visit(board, inside(board->folder, entries[i]->d_name, (char[PATH_MAX]){0}));
        free(entries[i]);
    }
    return count;
}

static void read_slip(struct board *board, const char *path)
{
    const char *name = basename(path), *state = state_of(name), *last = NULL;
    int name_size = strcspn(name, "+");
    SCOPED(memory) char *text = proc_read(NULL, "%s", path);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        size_t prefix = starts_with(line, OWN_PREFIX) ? strlen(OWN_PREFIX) : 0;
        board->say("%.*s%.*s: %s", (int)prefix, line, name_size, name, line + prefix);
        if (starts_with(line, SAVED) && strcmp(state_of(line), "tap") == 0)
            last = line + strlen(SAVED);
    }
    if (strcmp(state, BUSY) == 0)
        board->say("gputap: %.*s has not finished its trace; see whether the node still runs",
                   name_size, name);
    board->nodes++;
    board->has_failure |= strcmp(state, BUSY) == 0 || strcmp(state, FAILED) == 0;
    board->ended_job |= strcmp(state, ENDED_JOB) == 0;
    char *trace = last && access(last, R_OK) == 0 ? strdup(last) : NULL;
    if (trace && !vector_push(&board->traces, trace))
        free(trace);
}

void board_collect(struct board *board, const _Atomic bool *interrupted)
{
    unlink(inside(board->folder, RUNNING, (char[PATH_MAX]){0}));
    int64_t deadline = clock_now() + PATIENCE;
    while (visit_slips(board, is_busy, NULL) > 0 && !*interrupted && clock_now() < deadline)
        clock_sleep(20 * MILLISECOND);
    visit_slips(board, is_slip, read_slip);
}

static void remove_slip(struct board *board, const char *path)
{
    (void)board;
    unlink(path);
}

void scoped_board(struct board *board)
{
    VECTOR_EACH (trace, &board->traces)
        free((char *)*trace);
    vector_free(&board->traces);
    if (!*board->folder)
        return;
    visit_slips(board, NULL, remove_slip);
    rmdir(board->folder);
}

bool board_job_runs(const char *folder)
{
    // An outage of the file system is not the job's end.
    return access(inside(folder, RUNNING, (char[PATH_MAX]){0}), F_OK) == 0 ||
           (errno != ENOENT && errno != ESTALE);
}

void board_enter(const char *folder, struct report_slip *slip)
{
    struct utsname system;
    uname(&system);
    char host[NODE_NAME_SIZE], token[32];
    node_name_clean(system.nodename, strlen(system.nodename), host);
    node_token(token, sizeof(token));
    snprintf(slip->path, sizeof(slip->path), "%s/%s+%s." BUSY, folder, host, token);
    SCOPED(fd)
    int fd = *folder ? open(slip->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || dup2(fd, STDERR_FILENO) < 0)
        *slip->path = '\0';
    snprintf(slip->claim, sizeof(slip->claim), "%s/%s.name", folder, host);
    SCOPED(fd)
    int claim = fd < 0 ? -1 : open(slip->claim, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    slip->has_namesake = fd >= 0 && claim < 0;
}

void board_leave(const struct report_slip *slip, bool has_failed, bool ended_job)
{
    if (!*slip->path)
        return;
    if (has_failed && !slip->has_namesake) // the next rank tries again
        unlink(slip->claim);
    close(STDERR_FILENO); // NFS sends the text now
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s%s", (int)(strlen(slip->path) - strlen(BUSY)), slip->path,
             has_failed  ? FAILED
             : ended_job ? ENDED_JOB
                         : DONE);
    rename(slip->path, path);
}
