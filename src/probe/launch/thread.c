#include "probe/launch/thread.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/control.h"
#include "probe/launch/memfd.h"
#include "probe/probe.h"

#define TICK_NANOSECONDS 10000000
// A longer round is no sign of a dead recorder: Ctrl-Z stops it together with the job.
#define LONGEST_ROUND 500000000
#define PATIENCE INT64_C(2000000000)

static _Atomic enum {
    ABSENT,
    SERVING,
    DISMISSED,
} state;
static _Atomic pid_t own_process, own_id;
static _Atomic uint32_t rounds_asked, rounds_made, round_overdue;
static bool is_awaited;
static _Atomic unsigned thread_count;

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static void sleep_on(_Atomic uint32_t *word, uint32_t value, int64_t time)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value,
            &(struct timespec){time / 1000000000, time % 1000000000});
}

static bool has_only(unsigned threads)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == threads + 2; // . and ..
}

bool probe_job_has_one_thread(void)
{
    return has_only(thread_count + 1);
}

// A program whose main thread left by pthread_exit ends with its last thread, which must not be us.
static bool is_last_thread(void)
{
    char path[1];
    return readlink("/proc/self/exe", path, sizeof(path)) < 0 && errno == ENOENT && has_only(2);
}

static int64_t time_to_wait(void)
{
    if (!probe_capturing())
        return 1000000000;
    int64_t deadline = probe_shared->request.deadline, left = deadline - wire_now();
    return !deadline || left >= TICK_NANOSECONDS ? TICK_NANOSECONDS : left > 0 ? left : 0;
}

static void make_round(int64_t silence)
{
    uint32_t asked = rounds_asked;
    is_awaited = asked != rounds_made;
    if (state == SERVING)
        control_tend(silence);
    rounds_made = asked;
    if (is_awaited)
        wake(&rounds_made);
}

static bool may_leave(void)
{
    __typeof__(+state) dismissed = DISMISSED;
    return atomic_compare_exchange_strong(&state, &dismissed, ABSENT);
}

static void *serve_requests(void *unused)
{
    pthread_setname_np(pthread_self(), "gputap");
    own_id = probe_thread_id(pthread_self());
    uint32_t last_heartbeat = 0;
    int64_t silence = 0, last_round = wire_now();
    static bool holds_pages;
    while (!may_leave()) {
        control_lock();
        uint32_t heartbeat = probe_shared->request.heartbeat;
        int64_t now = wire_now(), round = now - last_round;
        bool heard = heartbeat != last_heartbeat || control_has_news();
        silence = heard ? 0 : silence + (round < LONGEST_ROUND ? round : LONGEST_ROUND);
        last_round = now;
        last_heartbeat = heartbeat;
        make_round(silence);
        control_unlock();

        holds_pages = probe_capturing() || (holds_pages && !memfd_release_pages());
        probe_shared->reply.heartbeat++;
        if (state == SERVING && rounds_asked == rounds_made)
            sleep_on(&probe_shared->request.heartbeat, heartbeat, time_to_wait());
        if (!probe_capturing() && !control_has_news() && is_last_thread())
            thread_dismiss();
    }
    return unused;
}

static void *run_counted(void *function)
{
    void *(*run)(void *) = function;
    run(NULL);
    thread_count--;
    return NULL;
}

bool probe_spawn(void *(*run)(void *))
{
    // The job's signals are never delivered to a thread of ours.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run_counted, run) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) {
        thread_count++;
        pthread_detach(thread);
    }
    return started;
}

bool thread_start(void)
{
    own_process = getpid();
    own_id = 0;
    state = SERVING;
    if (probe_spawn(serve_requests))
        return true;
    state = ABSENT;
    return false;
}

bool thread_is_running(void)
{
    return state == SERVING && own_process == getpid();
}

void thread_dismiss(void)
{
    __typeof__(+state) serving = SERVING;
    atomic_compare_exchange_strong(&state, &serving, DISMISSED);
}

static bool is_listed(void)
{
    return syscall(SYS_tgkill, own_process, own_id, 0) == 0;
}

bool thread_stop(void)
{
    thread_dismiss();
    int64_t deadline = wire_now() + PATIENCE;
    while ((state != ABSENT || is_listed()) && wire_now() < deadline) {
        wake(&probe_shared->request.heartbeat);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    __typeof__(+state) dismissed = DISMISSED;
    return !atomic_compare_exchange_strong(&state, &dismissed, SERVING);
}

void thread_await_round(void)
{
    // A thread that is stuck, perhaps on a lock of the caller's, is waited for only once.
    if (!thread_is_running() || (int32_t)(rounds_made - round_overdue) < 0)
        return;
    uint32_t wanted = ++rounds_asked, made;
    int64_t deadline = wire_now() + PATIENCE;
    while ((int32_t)((made = rounds_made) - wanted) < 0 && state == SERVING) {
        if (wire_now() > deadline) {
            round_overdue = wanted;
            return;
        }
        wake(&probe_shared->request.heartbeat);
        sleep_on(&rounds_made, made, TICK_NANOSECONDS);
    }
}

void probe_catch_up(void)
{
    int saved_errno = errno;
    if (probe_capturing())
        thread_await_round();
    errno = saved_errno;
}

bool probe_is_due(int64_t *next_time, int64_t interval)
{
    int64_t now = wire_now();
    if (now < *next_time && (pid_t)probe_thread_id(pthread_self()) == own_id && !is_awaited)
        return false;
    *next_time = now + interval;
    return true;
}

void thread_in_child(void)
{
    state = ABSENT;
    thread_count = 0;
    rounds_asked = rounds_made = round_overdue = 0;
}
