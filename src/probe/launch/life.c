#include "probe/launch/life.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "probe/control.h"
#include "probe/launch/memfd.h"
#include "probe/launch/sandbox.h"
#include "probe/launch/supervisor.h"
#include "probe/launch/thread.h"
#include "probe/probe.h"
#include "probe/python/python.h"

#define LOCK_PATIENCE INT64_C(2000000000)

static _Atomic bool is_alive; // until the job exits, and not in a child that is left alone
static bool child_is_traced;  // between the handlers of one fork

static void retire(void)
{
    if (!atomic_exchange(&is_alive, false))
        return;
    thread_dismiss();
    if (!control_lock_within(LOCK_PATIENCE))
        return;
    control_retire();
    control_unlock();
}

void probe_precede_destructors(void)
{
    atexit(retire);
}

// With no thread nobody would answer, so the recorder is made to see the process as gone.
static bool start_thread_or_leave(void)
{
    if (thread_start())
        return true;
    retire();
    memfd_disown();
    return false;
}

// Yama lets only ancestors trace a process, unless it says otherwise. A fork forgets this.
static void admit_own_user(void)
{
    if (supervisor_is_known())
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

static void before_fork(void)
{
    // A child that carries on must not inherit half a tick.
    bool is_traced = is_alive && supervisor_traces_forks() && control_lock_within(LOCK_PATIENCE);
    control_begin_fork();
    child_is_traced = is_traced;
}

static void in_parent(void)
{
    bool was_locked = child_is_traced;
    control_end_fork();
    if (was_locked)
        control_unlock();
}

static void start_in_child(void)
{
    int fd = memfd_begin();
    if (fd < 0)
        return;
    control_restart();
    is_alive = true;
    if (!start_thread_or_leave())
        return;
    probe_shared->reply.version = WIRE_VERSION;
    if (supervisor_greet(fd, true) && probe_shared->request.heartbeat)
        thread_await_round();
}

static void in_child(void)
{
    int saved_errno = errno;
    control_end_fork();
    admit_own_user();
    thread_in_child();
    if (atomic_exchange(&is_alive, false)) {
        memfd_disown();
        control_in_child();
        if (child_is_traced && !sandbox_is_own())
            start_in_child();
    }
    errno = saved_errno;
}

// An allocator registers its own handlers at its first use, and ours need it whole in the child.
static void watch_forks(void)
{
    void *volatile block = malloc(1);
    free(block);
    pthread_atfork(before_fork, in_parent, in_child);
}

static void tend_once(void)
{
    control_lock();
    control_tend(0);
    control_unlock();
}

static bool is_on_glibc(void)
{
    const char *(*volatile weak_import)(void) = gnu_get_libc_version;
    return weak_import;
}

static void start(void)
{
    if (!is_on_glibc() || (supervisor_find() && sandbox_is_own()))
        return;
    admit_own_user();
    int fd = memfd_begin();
    if (fd < 0)
        return;
    is_alive = true;
    watch_forks();
    probe_precede_destructors();
    if (!supervisor_is_known())
        return;
    probe_shared->reply.version = WIRE_VERSION;
    supervisor_greet(fd, false);
    python_is_found();
    tend_once();
}

static bool start_once(void)
{
    static _Atomic bool attempted;
    if (atomic_exchange(&attempted, true))
        return false;
    start();
    return true;
}

bool probe_start(void)
{
    int saved_errno = errno;
    start_once();
    errno = saved_errno;
    return is_alive;
}

// The thread comes no earlier, since its dlopen would run other libraries' constructors.
__attribute__((constructor)) static void probe_load(void)
{
    int saved_errno = errno;
    if (!start_once() && is_alive)
        tend_once();
    if (is_alive && start_thread_or_leave())
        probe_shared->reply.version = WIRE_VERSION;
    if (supervisor_is_known())
        dlerror(); // our searches' failures are not the program's
    errno = saved_errno;
}

bool life_has_thread(void)
{
    return thread_is_running();
}

bool life_pause_thread(void)
{
    int saved_errno = errno;
    bool paused = thread_is_running() && thread_stop();
    errno = saved_errno;
    return paused;
}

void life_resume_thread(void)
{
    int saved_errno = errno;
    if (is_alive)
        start_thread_or_leave();
    errno = saved_errno;
}
