// Which thread runs a process's job, and what it is doing.
#include "base/words.h"
#include "diagnose/hang/scene.h"

#define SHALLOW_STACK 3 // a main thread that only keeps its process alive

static bool is_in(const char *word, const char *list)
{
    return word && is_listed(word, strlen(word), list);
}

static enum posture posture_of_call(const struct thread *thread)
{
    const char *state = fact_text(&thread->closing, "state") ?: "";
    const char *call = fact_text(&thread->closing, "system_call");
    const char *channel = fact_text(&thread->closing, "wchan") ?: "";
    if (*state == 'D')
        return POSTURE_IO;
    if (*state != 'S')
        return POSTURE_RUNNING;
    if (is_in(call, "futex futex_waitv futex_wait flock fcntl semop semtimedop") ||
        strstr(channel, "futex"))
        return POSTURE_LOCK;
    if (is_in(call, "wait4 waitid"))
        return POSTURE_CHILD_WAIT;
    // Before Python 3.11, time.sleep is a select on no files.
    bool selects_nothing = is_in(call, "select pselect6") && !fact_text(&thread->closing, "file");
    return is_in(call, "nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait") ||
                   strstr(channel, "nanosleep") || selects_nothing
               ? POSTURE_SLEEP
               : POSTURE_IO;
}

static enum posture posture_of_thread(const struct scene *scene, const struct thread *thread)
{
    unsigned traits = scene->traits[thread->stack];
    return traits & TRAIT_TEARDOWN     ? POSTURE_TEARDOWN
           : traits & TRAIT_COLLECTIVE ? POSTURE_COLLECTIVE
           : traits & TRAIT_GPU_WAIT   ? POSTURE_GPU_WAIT
           : traits & TRAIT_LOADER     ? POSTURE_LOADER
           : traits & TRAIT_CHILD_WAIT ? POSTURE_CHILD_WAIT
                                       : posture_of_call(thread);
}

static bool awaits_requests(const struct scene *scene, const struct thread *thread)
{
    const char *file = fact_text(&thread->closing, "file") ?: "";
    return scene->traits[thread->stack] & TRAIT_SERVER_LOOP ||
           stack_awaits_requests(scene->trace, thread->stack) ||
           is_in(fact_text(&thread->closing, "system_call"), "accept accept4") ||
           STARTS_WITH(file, "/dev/pts/", "/dev/tty");
}

/** Whether the thread is at no work of its own, so that the job may be on another. */
static bool is_parked(const struct scene *scene, const struct thread *thread)
{
    enum posture posture = posture_of_thread(scene, thread);
    if (scene->traits[thread->stack] & TRAIT_AUTOGRAD_WAIT || awaits_requests(scene, thread))
        return true;
    if (posture == POSTURE_COLLECTIVE || posture == POSTURE_LOADER)
        return false;
    return stack_awaits_thread(scene->trace, thread->stack) ||
           (posture == POSTURE_SLEEP && !(thread->seen & TRAIT_TORCH) &&
            stack_python_depth(scene->trace, thread->stack) <= SHALLOW_STACK);
}

/** How sure it is that a thread other than the main one runs the job; 0 for not at all. */
static int claim_of(const struct scene *scene, const struct thread *thread, bool in_backward)
{
    unsigned traits = scene->traits[thread->stack];
    const char *name = scene->trace->tracks.items[thread->track].name;
    if (in_backward)
        return starts_with(name, "pt_autograd") && !(traits & TRAIT_AUTOGRAD_WAIT);
    if (!(thread->seen & TRAIT_PYTHON) || thread->seen & TRAIT_HOUSEKEEPING)
        return 0;
    if (traits & (TRAIT_COLLECTIVE | TRAIT_GPU_WAIT))
        return 4;
    if (thread->seen & TRAIT_TORCH)
        return thread->changes ? 3 : 2;
    // A bare lock, such as a request's handler may wait on; idle threads wait on conditions.
    return posture_of_call(thread) == POSTURE_LOCK && !thread->changes &&
           stack_python_top(scene->trace, thread->stack) && !is_parked(scene, thread) &&
           !fact_integer(&thread->closing, "wakeups");
}

static const struct thread *find_main(const struct scene *scene, const struct actor *actor)
{
    int32_t pid = scene->trace->processes.items[actor->process].pid;
    VECTOR_EACH (thread, &actor->threads)
        if (fact_integer(&thread->closing, "is_main") > 0 ||
            scene->trace->tracks.items[thread->track].id == pid)
            return thread;
    return actor->threads.items;
}

static bool serves(const struct scene *scene, const struct actor *actor)
{
    VECTOR_EACH (thread, &actor->threads)
        if (thread->seen & TRAIT_PYTHON && awaits_requests(scene, thread))
            return true;
    return false;
}

/** Whether it may be the thread whose end the main one waits for. */
static bool may_be_joined(const struct scene *scene, const struct thread *main_thread,
                          const struct thread *thread)
{
    return scene->traits[main_thread->stack] & TRAIT_JOIN &&
           !fact_text(&main_thread->closing, "exception") &&
           stack_entry(scene->trace, thread->stack);
}

static const struct thread *find_driver(const struct scene *scene, const struct actor *actor)
{
    const struct thread *main_thread = find_main(scene, actor), *driver = main_thread;
    bool in_backward = scene->traits[main_thread->stack] & TRAIT_AUTOGRAD_WAIT;
    int best = 0;
    if (is_parked(scene, main_thread))
        VECTOR_EACH (thread, &actor->threads) {
            int claim = thread == main_thread ? 0 : claim_of(scene, thread, in_backward);
            driver = claim > best ? thread : driver;
            best = MAX(best, claim);
        }
    if (!best && is_parked(scene, main_thread) && !serves(scene, actor))
        VECTOR_EACH (thread, &actor->threads)
            if (thread != main_thread && may_be_joined(scene, main_thread, thread) &&
                (driver == main_thread || thread->changes > driver->changes))
                driver = thread;
    // A thread that never lets go of the GIL stops all others.
    VECTOR_EACH (thread, &actor->threads)
        if (thread->samples > 1 && thread->with_gil == thread->samples && !thread->changes &&
            !driver->changes && posture_of_thread(scene, driver) != POSTURE_COLLECTIVE)
            return thread;
    return driver;
}

static void settle(const struct scene *scene, struct actor *actor, const struct thread *driver)
{
    const struct fact *activity = facts_latest(scene->facts, "activity", actor->process);
    if (driver) {
        actor->driver = driver;
        actor->posture = posture_of_thread(scene, driver);
        actor->is_idle =
            awaits_requests(scene, driver) ||
            (is_parked(scene, driver) && !actor_exception(actor) &&
             !(scene->traits[driver->stack] & TRAIT_AUTOGRAD_WAIT) && serves(scene, actor));
    }
    const char *state = actor->driver ? fact_text(&actor->driver->closing, "state") : NULL;
    if (facts_latest(scene->facts, "ended", actor->process) || is_in(state, "Z X"))
        actor->posture = POSTURE_DEAD;
    else if (is_in(state, "T t") || is_in(fact_text(activity, "state"), "frozen"))
        actor->posture = POSTURE_STOPPED;
    actor->is_idle &= actor->posture != POSTURE_DEAD && actor->posture != POSTURE_STOPPED;
}

void posture_find(const struct scene *scene, struct actor *actor)
{
    settle(scene, actor, actor->threads.count ? find_driver(scene, actor) : NULL);
}

static bool is_communicating(const struct actor *actor)
{
    return actor->posture == POSTURE_COLLECTIVE || actor->posture == POSTURE_GPU_WAIT;
}

static bool began_in(const struct scene *scene, const struct thread *thread,
                     const struct symbol *function)
{
    const struct symbol *entry = stack_entry(scene->trace, thread->stack);
    return entry && strcmp(entry->name, function->name) == 0;
}

static void align_with(const struct scene *scene, struct actor *worker, const struct actor *peer)
{
    const struct thread *main_thread = find_main(scene, worker);
    if (peer->driver == find_main(scene, peer)) {
        // Then a thread that outlives the main one's work only holds up the exit.
        if (scene->traits[main_thread->stack] & TRAIT_TEARDOWN)
            settle(scene, worker, main_thread);
        return;
    }
    const struct symbol *function = stack_entry(scene->trace, peer->driver->stack);
    if (function && is_parked(scene, main_thread))
        VECTOR_EACH (thread, &worker->threads)
            if (began_in(scene, thread, function) && !began_in(scene, worker->driver, function))
                settle(scene, worker, thread);
}

void postures_align(const struct scene *scene, const struct job *job)
{
    const struct actor *peer = NULL;
    VECTOR_EACH (worker, &job->workers)
        peer = !peer && is_communicating(*worker) ? *worker : peer;
    VECTOR_EACH (worker, &job->workers)
        if (peer && (*worker)->driver && !is_communicating(*worker) && !actor_exception(*worker))
            align_with(scene, *worker, peer);
}
