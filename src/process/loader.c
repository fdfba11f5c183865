// Finds a thread to borrow, and a moment at which that is safe.
#include "process/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/proc.h"
#include "process/access.h"
#include "process/borrow.h"
#include "process/memory.h"
#include "process/probe_memory.h"
#include "process/safe_point.h"
#include "process/seccomp.h"

// The search grows less choosy as it goes. The main thread comes first because it is the one that
// forks, and a child forked while another thread is inside dlopen inherits half a library.
#define MAIN_THREAD_ONLY (100 * MILLISECOND)
#define WARY (500 * MILLISECOND)
#define SEARCH_LIMIT (5 * SECOND)
#define LOAD_LIMIT (10 * SECOND)
#define START_LIMIT SECOND
#define RETRY_INTERVAL (500 * MICROSECOND)
#define SURVEY_INTERVAL (50 * MILLISECOND)

struct search {
    pid_t pid;
    int64_t began, surveyed;
    struct runtime *runtime;
    pid_list threads;
    size_t turn;
    bool is_python, finished;
    bool repeating;          // a load that we did not watch, and that has come to nothing
    const char *objection;   // to the main thread, or else the latest
    struct system_call seen; // of the latest thread, before it was stopped
    struct borrowing borrowing;
};

static bool is_wary(const struct search *search)
{
    return clock_now() - search->began < WARY;
}

static struct error *survey(struct search *search)
{
    search->surveyed = clock_now();
    runtime_close(TAKE(search->runtime));
    struct error *error = access_check(search->pid);
    if (error || (error = runtime_open(search->pid, O_RDWR, &search->runtime)))
        return error;
    search->borrowing.runtime = search->runtime;
    search->borrowing.trampoline = arch_find_trampoline(search->runtime);
    search->is_python = maps_python(&search->runtime->maps);
    search->threads.count = 0;
    if (!search->borrowing.trampoline || !proc_list(&search->threads, "/proc/%d/task", search->pid))
        return error_new(ERROR_BUSY, "cannot find the signal return code of process %d; try again",
                         search->pid);
    return NULL;
}

static void object(struct search *search, pid_t tid, const char *objection)
{
    if (tid == search->pid || !search->objection)
        search->objection = objection;
}

// CPython's main thread expects EINTR from any call, and works out what is left of a timeout.
static bool is_python_main(const struct search *search, pid_t tid)
{
    return search->is_python && tid == search->pid;
}

static bool is_worth_stopping(struct search *search, pid_t tid)
{
    search->seen = (struct system_call){.number = -1};
    if (!call_of_thread(search->pid, tid, &search->seen))
        return true;
    enum call_kind kind = call_kind(&search->seen);
    if (kind == CALL_UNSAFE)
        object(search, tid,
               "waiting for a lock or a device, or in a transfer that must not be cut");
    return kind == CALL_RESUMES ||
           (kind == CALL_RESTARTS && (is_python_main(search, tid) || !is_wary(search)));
}

/** Reads the stopped thread's registers, and mends a call that the stop has made fail. */
static bool read_thread(struct search *search, pid_t tid)
{
    struct borrowing *borrowing = &search->borrowing;
    registers *own = &borrowing->state.registers;
    struct system_call *call = &borrowing->call;
    if (!tracee_get_registers(tid, own))
        return false;
    *call = arch_system_call(own, search->runtime->memory, false);
    if (call->number >= 0 && call->result == -EINTR && call->number != SYS_close &&
        !(is_python_main(search, tid) && call_kind(call) == CALL_RESTARTS) &&
        arch_repeat_call(own, &search->seen)) {
        call->interrupted = true;
        if (!tracee_set_registers(tid, own))
            return false;
    }
    if (call->interrupted && call->number == SYS_restart_syscall) // a frame cannot make that call
        arch_rename_call(own, call_behind_restart(search->runtime, own, call));
    return tracee_get_mask(tid, &borrowing->state.signal_mask) && arch_save(tid, &borrowing->state);
}

static struct error *try_stopped_thread(struct search *search, pid_t tid)
{
    struct borrowing *borrowing = &search->borrowing;
    const char *objection = "in a state that cannot be saved";
    if (read_thread(search, tid))
        objection = safe_point_objection(search->runtime, tid, &borrowing->state, &borrowing->call,
                                         is_wary(search));
    if (objection) {
        object(search, tid, objection);
        return NULL;
    }
    if (arch_has_shadow_stack(tid))
        return error_new(ERROR_UNSUPPORTED,
                         "process %d runs with a shadow stack, which forbids calls from outside; "
                         "start it without the GLIBC_TUNABLES setting that turns this on",
                         search->pid);
    struct error *error = seccomp_check(search->pid, tid);
    if (error ||
        (borrowing->call.interrupted &&
         !arch_study_call(&borrowing->tracee, &borrowing->state.registers, &borrowing->call)))
        return error;
    borrowing->takes_signals = is_python_main(search, tid);
    borrowing->supervised = borrowing->call.interrupted || search->repeating;
    if (!search->repeating || !probe_is_running(search->pid))
        error = borrow_and_load(borrowing);
    search->finished = !error;
    return error;
}

static struct error *try_thread(struct search *search, pid_t tid)
{
    struct tracee *tracee = &search->borrowing.tracee;
    if (!tracee_seize(tracee, tid))
        return errno == ESRCH ? NULL : access_explain_refusal(search->pid, tid, errno);
    enum tracee_event event = tracee_interrupt(tracee) ? tracee_wait(tracee) : TRACEE_GONE;
    if (event == TRACEE_TOO_SLOW)
        return error_new(ERROR_FAILED,
                         "process %d is stuck in the kernel, in a driver or on a disk; see where "
                         "with 'cat /proc/%d/stack', and try again once it moves",
                         search->pid, tid);
    struct error *error = event == TRACEE_INTERRUPTED ? try_stopped_thread(search, tid) : NULL;
    if (!tracee_release(tracee) && !error && !search->finished)
        return error_new(ERROR_BUSY, "process %d keeps ending threads; try again", search->pid);
    return error;
}

static pid_t next_thread(struct search *search)
{
    if (clock_now() - search->began < MAIN_THREAD_ONLY || !search->threads.count ||
        search->turn++ % 2)
        return search->pid;
    return search->threads.items[search->turn / 2 % search->threads.count];
}

// Returns at any error, so that the session's end lets go of a thread that has died in our hands.
static struct error *search_and_load(void *context)
{
    struct search *search = context;
    struct error *error = survey(search);
    while (!error) {
        pid_t tid = next_thread(search);
        if (is_worth_stopping(search, tid))
            error = try_thread(search, tid);
        if (error || search->finished)
            break;
        if (clock_now() - search->began > SEARCH_LIMIT)
            return error_new(ERROR_FAILED,
                             "no thread of process %d reached a point where loading is safe within "
                             "%d s (it was %s); try again when it has moved on",
                             search->pid, (int)(SEARCH_LIMIT / SECOND),
                             search->objection ? search->objection : "taking signals");
        clock_sleep(RETRY_INTERVAL);
        if (clock_now() - search->surveyed > SURVEY_INTERVAL)
            error = survey(search);
    }
    return error;
}

static struct error *load_once(struct search *search)
{
    search->began = clock_now();
    search->finished = false;
    struct error *error;
    while ((error = tracee_session(search_and_load, search, search->began + LOAD_LIMIT)) &&
           error->code == ERROR_BUSY && clock_now() - search->began < SEARCH_LIMIT) {
        error_free(error);
        clock_sleep(5 * MILLISECOND);
    }
    return error;
}

static bool wait_for_probe(const struct search *search)
{
    int64_t deadline = clock_now() + START_LIMIT;
    while (!probe_is_running(search->pid)) {
        if (memory_is_gone(search->runtime->memory) || clock_now() > deadline)
            return false;
        clock_sleep(MILLISECOND);
    }
    return true;
}

struct error *loader_load(pid_t pid, const void *image, size_t size)
{
    struct search search = {.pid = pid, .borrowing = {.image = image, .image_size = size}};
    struct error *error = access_check_own_filter();
    if (error)
        return error;
    error = load_once(&search);
    search.repeating = !error && !search.borrowing.supervised && !wait_for_probe(&search);
    if (search.repeating)
        error = load_once(&search);
    runtime_close(search.runtime);
    vector_free(&search.threads);
    return error;
}
