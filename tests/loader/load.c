// load PID LIBRARY [OPERATIONS [SIGNAL]]
// Runs the loader, and prints "paused" with the longest stop in microseconds. After OPERATIONS of
// its writes and ptrace requests on one thread, it kills itself, or sends SIGNAL to the job.
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "base/proc.h"
#include "process/loader.h"

#define GET_RSEQ_CONFIGURATION 0x420f
#define UNKNOWN_REQUEST 0x42ff

long __real_ptrace(int request, pid_t tid, void *address, void *data);
long __wrap_ptrace(int request, pid_t tid, void *address, void *data);
ssize_t __real_pwrite(int fd, const void *bytes, size_t size, off_t offset);
ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size, off_t offset);

static pid_t job, victim;
static long operations, fatal_operation, fatal_signal = SIGKILL;
static int64_t stopped_at, longest_pause;

static void count_operation(void)
{
    int saved_errno = errno;
    if (++operations == fatal_operation) {
        kill(victim, fatal_signal);
        fatal_operation = 0;
    }
    errno = saved_errno;
}

long __wrap_ptrace(int request, pid_t tid, void *address, void *data)
{
    if (request == PTRACE_SEIZE) {
        operations = 0;
        stopped_at = clock_now();
    }
    if (request == PTRACE_DETACH)
        longest_pause = MAX(longest_pause, clock_now() - stopped_at);
    if (request == GET_RSEQ_CONFIGURATION && getenv("LOAD_AS_ON_OLD_KERNEL"))
        request = UNKNOWN_REQUEST;
    long result = __real_ptrace(request, tid, address, data);
    count_operation();
    return result;
}

ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    ssize_t result = __real_pwrite(fd, bytes, size, offset);
    count_operation();
    return result;
}

int main(int argc, char **argv)
{
    size_t size;
    SCOPED(memory) char *image = argc > 2 ? proc_read(&size, "%s", argv[2]) : NULL;
    if (!image)
        return 2;
    job = strtol(argv[1], NULL, 10);
    victim = argc > 4 ? job : getpid();
    if (argc > 3)
        fatal_operation = strtol(argv[3], NULL, 10);
    if (argc > 4)
        fatal_signal = strtol(argv[4], NULL, 10);
    SCOPED(error) struct error *error = loader_load(job, image, size);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    printf("paused %" PRId64 " operations %ld\n", longest_pause / MICROSECOND, operations);
    return error != NULL;
}
