#include "record/launch/supervisor.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "process/access.h"
#include "process/probe_memory.h"
#include "record/launch/door.h"
#include "record/launch/probe_file.h"
#include "record/launch/strays.h"

#define SWEEP_INTERVAL SECOND
#define ARRIVALS_PER_SWEEP 64 // or as many as stayed after the last

struct member {
    struct target target;
    int memory; // its probe's
    bool is_ignored;
    bool is_awaited; // by the capture, should it pass the filter later
};

struct loan {
    struct arrivals *arrivals; // NULL between captures
    struct process_filter filter;
    struct filter_misses misses;
    bool traces_forks, has_lent, has_unprobed_root;
};

struct supervisor {
    struct environment environment;
    struct door door;
    int probe_hold;
    bool traces_forks;
    bool (*ignores)(const struct target *target); // may be NULL
    pid_t root;
    struct strays strays; // during a capture
    pthread_t thread;
    _Atomic bool runs;

    pthread_mutex_t lock;          // over the rest
    VECTOR(struct member) members; // in the order of their arrival
    size_t crowd;                  // so many of them call for a look at which have ended
    struct loan loan;
    bool has_ended;
    char mishap[128];
};

static void offer(struct loan *loan, struct member *member)
{
    member->is_awaited = false;
    if (!loan->arrivals || member->is_ignored)
        return;
    if (!filter_passes(&loan->filter, &member->target)) {
        member->is_awaited = member->target.rank < 0;
        filter_note_miss(&loan->misses, &member->target);
        return;
    }
    struct channel *channel = NULL;
    struct error *error = channel_adopt(member->target.pid, member->memory, &channel);
    if (error)
        arrivals_add_unreached(loan->arrivals, &member->target, error);
    else
        arrivals_add(loan->arrivals, &member->target, channel);
    loan->has_lent = true;
}

static void member_free(struct member *member)
{
    free(member->target.command);
    scoped_fd(&member->memory);
}

/** Their memory lasts as long as we hold it. */
static void forget_ended(struct supervisor *supervisor)
{
    size_t kept = 0;
    VECTOR_EACH (member, &supervisor->members)
        if (member->memory >= 0 && probe_memory_is_in_use(member->target.pid, member->memory))
            supervisor->members.items[kept++] = *member;
        else
            member_free(member);
    supervisor->members.count = kept;
    supervisor->crowd = kept + MAX(kept, ARRIVALS_PER_SWEEP);
}

/** A process has one probe at a time, however often it reports. */
static void forget_earlier(struct supervisor *supervisor, pid_t pid)
{
    size_t kept = 0;
    VECTOR_EACH (member, &supervisor->members)
        if (member->target.pid != pid)
            supervisor->members.items[kept++] = *member;
        else
            member_free(member);
    supervisor->members.count = kept;
}

/** A process may have given itself a title, and with that a rank, since it started. */
static void refresh(struct member *member)
{
    struct target now;
    if (!target_read(member->target.pid, &now))
        return;
    free(member->target.command);
    member->target.command = now.command;
    if (now.rank >= 0) // a title may have overwritten the environment
        member->target.rank = now.rank;
}

/** Returns whether its forked children are traced. */
static bool take_in(struct supervisor *supervisor, const struct caller *caller)
{
    struct member member = {.memory = caller->memory};
    bool is_known = target_read(caller->pid, &member.target);
    member.is_ignored = is_known && supervisor->ignores && supervisor->ignores(&member.target);
    member.target.named = caller->pid == supervisor->root;
    HOLD(&supervisor->lock);
    forget_earlier(supervisor, caller->pid);
    if (supervisor->members.count >= supervisor->crowd)
        forget_ended(supervisor);
    if (is_known)
        offer(&supervisor->loan, &member);
    if (!is_known || !vector_push(&supervisor->members, member))
        member_free(&member);
    return supervisor->traces_forks || supervisor->loan.traces_forks;
}

static void offer_unprobed(struct supervisor *supervisor, struct target *target, struct error *why)
{
    HOLD(&supervisor->lock);
    struct loan *loan = &supervisor->loan;
    target->named = target->pid == supervisor->root;
    if (loan->arrivals && !(target->named && loan->has_unprobed_root) &&
        filter_passes(&loan->filter, target))
        arrivals_add_unreached(loan->arrivals, target, TAKE(why));
    loan->has_unprobed_root |= target->named;
    error_free(why);
}

static void offer_stray(void *supervisor, pid_t pid, struct error *why)
{
    struct target target;
    if (!target_read(pid, &target)) {
        error_free(why);
        return;
    }
    offer_unprobed(supervisor, &target, why);
    free(target.command);
}

void supervisor_add_unprobed_root(struct supervisor *supervisor, char *command, struct error *why)
{
    struct target root = {
        .pid = supervisor->root, .container_pid = -1, .rank = -1, .command = command};
    offer_unprobed(supervisor, &root, why);
}

static void sweep(struct supervisor *supervisor)
{
    HOLD(&supervisor->lock);
    forget_ended(supervisor);
    VECTOR_EACH (member, &supervisor->members) {
        if (!member->is_awaited || !supervisor->loan.arrivals)
            continue;
        refresh(member);
        offer(&supervisor->loan, member);
    }
}

static void *serve(void *context)
{
    struct supervisor *supervisor = context;
    for (int64_t next_sweep = 0; supervisor->runs;) {
        struct caller caller;
        if (door_next(&supervisor->door, SWEEP_INTERVAL / MILLISECOND, &caller))
            door_answer(&caller, take_in(supervisor, &caller));
        if (clock_now() < next_sweep)
            continue;
        sweep(supervisor);
        next_sweep = clock_now() + SWEEP_INTERVAL;
    }
    return NULL;
}

struct error *supervisor_open(const struct supervisor_options *options, struct supervisor **out)
{
    SCOPED(supervisor) struct supervisor *supervisor = calloc(1, sizeof(*supervisor));
    if (!supervisor)
        return error_no_memory();
    supervisor->probe_hold = -1;
    supervisor->traces_forks = options->traces_forks;
    pthread_mutex_init(&supervisor->lock, NULL);
    char probe[PATH_MAX];
    struct environment_request request = {
        .variables = options->variables,
        .probe = probe,
        .session = supervisor->door.name,
        .injects_cuda = options->injects_cuda,
        .injects_nvtx = options->injects_nvtx,
    };
    struct error *error = door_open(&supervisor->door) ?: access_check_proc()
                          ?: probe_file_get(probe, &supervisor->probe_hold)
                          ?: environment_make(&request, &supervisor->environment);
    if (!error)
        *out = TAKE(supervisor);
    return error;
}

struct environment *supervisor_environment(struct supervisor *supervisor)
{
    return &supervisor->environment;
}

void supervisor_ignore(struct supervisor *supervisor, bool (*ignores)(const struct target *target))
{
    supervisor->ignores = ignores;
}

struct error *supervisor_start(struct supervisor *supervisor, pid_t root)
{
    file_raise_limit();
    supervisor->root = root;
    supervisor->runs = true;
    int failure = pthread_create(&supervisor->thread, NULL, serve, supervisor);
    if (!failure)
        return NULL;
    supervisor->runs = false;
    return error_os(failure, "cannot start a thread");
}

void supervisor_close(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    if (supervisor->runs) {
        supervisor->runs = false;
        door_ring(&supervisor->door);
        pthread_join(supervisor->thread, NULL);
    }
    door_close(&supervisor->door);
    VECTOR_EACH (member, &supervisor->members)
        member_free(member);
    vector_free(&supervisor->members);
    environment_free(&supervisor->environment);
    scoped_fd(&supervisor->probe_hold);
    free(supervisor);
}

static void tell_of_end(struct supervisor *supervisor)
{
    if (supervisor->has_ended && supervisor->loan.arrivals)
        arrivals_end(supervisor->loan.arrivals, *supervisor->mishap ? supervisor->mishap : NULL);
}

void supervisor_lend(struct supervisor *supervisor, const struct process_filter *filter,
                     bool traces_forks, struct arrivals *arrivals)
{
    HOLD(&supervisor->lock);
    supervisor->loan =
        (struct loan){.arrivals = arrivals, .filter = *filter, .traces_forks = traces_forks};
    forget_ended(supervisor);
    VECTOR_EACH (member, &supervisor->members) {
        refresh(member);
        offer(&supervisor->loan, member);
    }
    tell_of_end(supervisor);
    supervisor->strays = (struct strays){.found = offer_stray, .context = supervisor};
    if (supervisor->root)
        strays_start(&supervisor->strays);
}

bool supervisor_has_lent(struct supervisor *supervisor)
{
    HOLD(&supervisor->lock);
    return supervisor->loan.has_lent;
}

struct error *supervisor_take_back(struct supervisor *supervisor)
{
    strays_stop(&supervisor->strays);
    HOLD(&supervisor->lock);
    struct loan *loan = &supervisor->loan;
    bool is_filtered = loan->filter.ranks || loan->filter.gpus;
    struct error *error =
        is_filtered && !loan->has_lent ? filter_explain(&loan->filter, &loan->misses) : NULL;
    vector_free(&loan->misses.ranks);
    *loan = (struct loan){0};
    return error;
}

void supervisor_end(struct supervisor *supervisor, const char *mishap)
{
    HOLD(&supervisor->lock);
    supervisor->has_ended = true;
    snprintf(supervisor->mishap, sizeof(supervisor->mishap), "%s", mishap ?: "");
    tell_of_end(supervisor);
}

bool supervisor_processes(struct supervisor *supervisor, pid_list *out)
{
    HOLD(&supervisor->lock);
    forget_ended(supervisor);
    VECTOR_EACH (member, &supervisor->members)
        if (!vector_push(out, member->target.pid))
            return false;
    return true;
}
