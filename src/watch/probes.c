// Gives each worker a thread, which loads the probe when that is safe and then holds it.
#include <string.h>

#include "base/errand.h"
#include "base/futex.h"
#include "process/access.h"
#include "process/headroom.h"
#include "process/probe_memory.h"
#include "process/python/reader.h"
#include "watch/part.h"
#include "watch/probes_hold.h"

#define START_POLL (500 * MILLISECOND)
#define ROSTER_DELAY (3 * SECOND)
// A script that does its work while it is being imported is not waited for for ever.
#define LONGEST_START (120 * SECOND)
#define LONGEST_LATE_IMPORT (30 * SECOND)
#define FIRST_RETRY (4 * SECOND)
#define RAREST_RETRY (600 * SECOND)

struct member {
    struct probed probed;
    struct errand *errand; // or NULL
};

struct probes {
    const struct watch_options *options;
    struct store *store;
    VECTOR(struct member *) members;
};

static void report_absence(struct probed *probed, enum source_status status, const char *reason)
{
    if (probed_report(probed, status, reason))
        store_status(probed->store, probed->watched->handle, STORE_GPU, status, reason);
}

/** Why the process is not one to probe, or NULL. */
static const char *objection_to(const struct probed *probed)
{
    if (probed->options->stays_outside)
        return "needs the probe; leave out --no-probe";
    if (probed->watched->role != ROLE_WORKER)
        return "only workers get the probe, not their launchers or helpers";
    return probed->watched->computes || probed->options->step_entry
               ? NULL
               : "the process has loaded no torch and opened no GPU";
}

static void rest(struct probed *probed, int64_t duration)
{
    int64_t end = clock_now() + duration;
    while (!probed_is_over(probed) && clock_now() < end)
        futex_wait(&probed->is_dismissed, false, end);
}

static bool is_importing(pid_t pid)
{
    SCOPED(python_reader) struct python_reader *reader = NULL;
    struct python_threads threads;
    SCOPED(error)
    struct error *error =
        python_reader_open(pid, &reader) ?: python_reader_threads(reader, &threads);
    if (error)
        return false;
    VECTOR_EACH (thread, &threads)
        for (size_t i = 0; i < thread->frame_count; i++)
            if (strstr(thread->frames[i].file, "<frozen importlib"))
                return true;
    return false;
}

static void wait_for_start(struct probed *probed)
{
    const struct watched *watched = probed->watched;
    int64_t age = clock_read(CLOCK_REALTIME) - watched->began;
    int64_t deadline = clock_now() + MAX(LONGEST_START - age, LONGEST_LATE_IMPORT);
    while (!probed_is_over(probed) && clock_now() < deadline && is_importing(watched->pid)) {
        report_absence(probed, SOURCE_UNAVAILABLE, "the process was still importing its modules");
        rest(probed, START_POLL);
    }
}

/** Holds the probe until it has gone, or returns why it cannot be had. */
static struct error *visit(struct probed *probed)
{
    pid_t pid = probed->watched->pid;
    SCOPED(channel) struct channel *channel = NULL;
    struct error *error = (probe_is_running(pid) ? NULL : headroom_check(pid))
                              ?: channel_open_for_watch(pid, &channel);
    if (!error)
        probed_hold(probed, channel);
    return error;
}

static void serve(void *context)
{
    struct probed *probed = context;
    pthread_setname_np(pthread_self(), LOADING_THREAD_NAME);
    for (int64_t retry = 0;; retry = MIN(2 * retry + FIRST_RETRY, RAREST_RETRY)) {
        wait_for_start(probed);
        // The roster may be behind, as after a stop, and the PID be somebody else's by now.
        if (probed_is_over(probed) || objection_to(probed) || !watched_runs(probed->watched))
            return;
        SCOPED(error) struct error *error = visit(probed);
        if (error)
            report_absence(probed, SOURCE_UNAVAILABLE, error->message);
        // It may be ending, or be another program by now, which the roster needs a moment to see.
        rest(probed, ROSTER_DELAY);
        if (!error || probed_is_over(probed))
            return;
        if (!retry)
            probed->options->say("no steps or kernels of process %d: %s", probed->watched->pid,
                                 error->message);
        rest(probed, error->code == ERROR_UNSUPPORTED ? RAREST_RETRY : retry);
    }
}

static struct error *start(const struct watch_options *options, struct store *store, void **state)
{
    struct probes *probes = malloc(sizeof(*probes));
    if (!probes)
        return error_no_memory();
    *probes = (struct probes){.options = options, .store = store};
    *state = probes;
    return NULL;
}

static void add(void *state, struct watched *watched)
{
    struct probes *probes = state;
    struct member *member = calloc(1, sizeof(*member));
    if (!member || !vector_push(&probes->members, member))
        return free(member);
    member->probed.options = probes->options;
    member->probed.store = probes->store;
    member->probed.watched = watched_hold(watched);
}

static void member_free(struct member *member)
{
    watched_release(member->probed.watched);
    free(member->probed.reason);
    free(member);
}

static void tend(struct member *member)
{
    const char *objection = objection_to(&member->probed);
    if (objection)
        report_absence(&member->probed, SOURCE_OFF, objection);
    else
        member->errand = errand_start(serve, &member->probed);
}

static void tick(void *state)
{
    struct probes *probes = state;
    for (size_t i = probes->members.count; i-- > 0;) {
        struct member *member = probes->members.items[i];
        if (member->probed.watched->has_ended)
            probed_dismiss(&member->probed);
        if (member->errand && !errand_finish(member->errand, clock_now()))
            continue;
        member->errand = NULL;
        if (!member->probed.watched->has_ended) {
            tend(member);
            continue;
        }
        member_free(member);
        probes->members.items[i] = probes->members.items[--probes->members.count];
    }
}

static bool stop(void *state, int64_t deadline)
{
    struct probes *probes = state;
    VECTOR_EACH (member, &probes->members)
        probed_dismiss(&(*member)->probed);
    bool all_stopped = true;
    VECTOR_EACH (member, &probes->members) {
        if (!(*member)->errand || errand_finish((*member)->errand, deadline))
            member_free(*member);
        else
            all_stopped = false;
    }
    vector_free(&probes->members);
    free(probes);
    return all_stopped;
}

const struct watch_part probe_part = {.start = start, .add = add, .tick = tick, .stop = stop};
