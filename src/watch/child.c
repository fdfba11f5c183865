#include "watch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"

#define MOST_WORDS 31
#define LONGEST_LINE 8192
#define NAP (20 * MILLISECOND)
#define TIME_TO_END (2 * SECOND)
#define DESCRIPTORS 5 // the standard three, and the files
#define EXIT_NOT_STARTED 127
#define EXIT_FAULT 3 // an answer like any other

int child_new_file(void)
{
    return memfd_create("gputap-incident", MFD_CLOEXEC);
}

/** Between fork and exec, so it makes system calls alone. */
static _Noreturn void become(const struct child *child, char **argv, int *descriptors, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0); // Ctrl-C is for the watch
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){child->most_bytes, child->most_bytes});
    bool is_ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
                    (!child->folder || chdir(child->folder) == 0);
    // Out of the way first, as any of them may have one of the numbers wanted.
    for (int i = 0; i < DESCRIPTORS; i++)
        if (descriptors[i] >= 0)
            is_ready &= (descriptors[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, DESCRIPTORS)) >= 0;
    for (int i = 0; i < DESCRIPTORS; i++)
        if (descriptors[i] >= 0)
            is_ready &= dup2(descriptors[i], i) == i;
    if (is_ready)
        execv("/proc/self/exe", argv);
    _exit(EXIT_NOT_STARTED);
}

/** Its standard error. */
struct complaints {
    int fd;
    off_t read;
    char last[LONGEST_LINE]; // of the lines that tell of a failure
};

/** What has been read is dropped, as a child may run for months. */
static void read_lines(const struct child *child, struct complaints *complaints)
{
    static const char prefix[] = "gputap: ";
    char line[LONGEST_LINE];
    for (ssize_t size;
         (size = pread(complaints->fd, line, sizeof(line) - 1, complaints->read)) > 0;) {
        const char *end = memchr(line, '\n', size);
        if (!end && size < (ssize_t)sizeof(line) - 1)
            return;
        size = end ? end - line : size;
        line[size] = '\0';
        complaints->read += size + (end != NULL);
        fallocate(complaints->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, complaints->read);
        if (STARTS_WITH(line, prefix))
            memcpy(complaints->last, line + strlen(prefix), size + 1 - strlen(prefix));
        if (child->hear)
            child->hear(child->listener, line);
    }
}

static struct error *await(const struct child *child, pid_t pid, struct complaints *complaints,
                           int *status)
{
    int64_t deadline = clock_now() + child->patience, asked_at = 0;
    int64_t finish = child->enough ? clock_now() + child->enough : INT64_MAX;
    for (pid_t ended; (ended = waitpid(pid, status, WNOHANG)) != pid; clock_sleep(NAP)) {
        if (ended < 0)
            return error_os(errno, "cannot wait for 'gputap %s'", child->words[0]);
        read_lines(child, complaints);
        if (child->supervise)
            child->supervise(child->context, pid);
        if (clock_now() > finish) {
            kill(pid, SIGTERM);
            finish = INT64_MAX;
        }
        if (asked_at && clock_now() > asked_at + (child->time_to_end ?: TIME_TO_END)) {
            kill(pid, SIGKILL);
        } else if (!asked_at && (*child->is_cancelled || clock_now() > deadline)) {
            kill(pid, SIGTERM);
            asked_at = clock_now();
        }
    }
    read_lines(child, complaints);
    if (!asked_at)
        return NULL;
    if (*child->is_cancelled)
        return error_new(ERROR_FAILED, "the watch was stopped first");
    return error_new(ERROR_FAILED, "'gputap %s' took over %d s, and was ended", child->words[0],
                     (int)(child->patience / SECOND));
}

static struct error *explain(const struct child *child, int status, const char *last)
{
    if (WIFSIGNALED(status))
        return error_new(ERROR_FAILED, "'gputap %s' was ended by signal %d", child->words[0],
                         WTERMSIG(status));
    return *last ? error_new(ERROR_FAILED, "%s", last)
                 : error_new(ERROR_FAILED, "'gputap %s' exited with %d", child->words[0],
                             WEXITSTATUS(status));
}

static struct error *read_output(const struct child *child, int printed, json_t **output)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/self/fd/%d", printed);
    json_error_t flaw;
    if (!(*output = json_loads(text ?: "", 0, &flaw)))
        return error_new(ERROR_FORMAT, "cannot read what 'gputap %s' printed: %s", child->words[0],
                         flaw.text);
    return NULL;
}

struct error *child_run(const struct child *child, json_t **output)
{
    char *argv[MOST_WORDS + 2] = {"gputap"};
    for (size_t i = 0; i < MOST_WORDS && child->words[i]; i++)
        argv[i + 1] = (char *)child->words[i];
    SCOPED(fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    SCOPED(fd) int printed = child_new_file();
    SCOPED(fd) int complaints = child_new_file();
    int descriptors[DESCRIPTORS] = {nothing, output ? printed : nothing, complaints,
                                    child->files[0], child->files[1]};
    pid_t parent = getpid(), pid = nothing < 0 || printed < 0 || complaints < 0 ? -1 : fork();
    if (pid < 0)
        return error_os(errno, "cannot start 'gputap %s'", child->words[0]);
    if (!pid)
        become(child, argv, descriptors, parent);
    int status;
    struct complaints said = {.fd = complaints};
    struct error *error = await(child, pid, &said, &status);
    if (error)
        return error;
    if (!WIFEXITED(status) || (WEXITSTATUS(status) && WEXITSTATUS(status) != EXIT_FAULT))
        return explain(child, status, said.last);
    return output ? read_output(child, printed, output) : NULL;
}
