// Tells the culprits of a hang from their victims.
#include "base/words.h"
#include "diagnose/hang/case.h"

static void blame(struct hang_case *hang, struct actor *actor, enum cause cause)
{
    if (actor->standing == STANDING_CULPRIT)
        return;
    actor->standing = STANDING_CULPRIT;
    hang->failed |= !vector_push(&hang->culprits, (struct suspect){actor, cause});
}

/** An error that a collective raised is another rank's doing. */
static bool has_own_exception(const struct actor *actor)
{
    const char *exception = actor_exception(actor);
    return exception && !CONTAINS(exception, "gloo", "nccl", "DistBackendError", "DistStoreError",
                                  "DistNetworkError", "SystemExit", "StopIteration");
}

static enum cause cause_of(const struct actor *actor)
{
    static const enum cause causes[] = {
        [POSTURE_UNSEEN] = CAUSE_ABSENT,
        [POSTURE_DEAD] = CAUSE_DEAD,
        [POSTURE_STOPPED] = CAUSE_STOPPED,
        [POSTURE_TEARDOWN] = CAUSE_EXITING,
        [POSTURE_COLLECTIVE] = CAUSE_ABSENT,
        [POSTURE_GPU_WAIT] = CAUSE_KERNEL,
        [POSTURE_LOADER] = CAUSE_LOADER,
        [POSTURE_CHILD_WAIT] = CAUSE_CHILD,
        [POSTURE_SLEEP] = CAUSE_SLEEP,
        [POSTURE_LOCK] = CAUSE_LOCK,
        [POSTURE_IO] = CAUSE_IO,
        [POSTURE_RUNNING] = CAUSE_SPIN,
    };
    enum cause cause = causes[actor->posture];
    if (cause == CAUSE_DEAD || cause == CAUSE_STOPPED)
        return cause;
    if (has_own_exception(actor))
        return CAUSE_EXCEPTION;
    // A polling loop may be caught awake.
    int64_t cpu = actor->driver ? fact_integer(&actor->driver->closing, "cpu_ns") : UNKNOWN;
    bool mostly_sleeps = cpu != UNKNOWN && cpu < actor->driver->watched / 20 &&
                         fact_integer(&actor->driver->closing, "wakeups") > 1;
    return cause == CAUSE_SPIN && mostly_sleeps ? CAUSE_SLEEP : cause;
}

/** Whether such a call has the same sizes on all ranks. */
static bool has_equal_sizes(const char *op)
{
    return CONTAINS(op, "reduce", "broadcast", "gather_base", "gather_into") &&
           !CONTAINS(op, "object", "sparse");
}

static bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

static bool calls_differ(const struct head *a, const struct head *b)
{
    return a->op &&
           (differ(a->op, b->op) ||
            (has_equal_sizes(a->op) && (differ(a->sizes, b->sizes) || differ(a->dtype, b->dtype))));
}

static const struct head *head_of(const struct hang_case *hang, const struct actor *worker)
{
    return positions_head(&hang->graph.positions, worker);
}

bool wait_is_mismatched(const struct hang_case *hang, const struct wait *wait)
{
    VECTOR_EACH (waiter, &wait->waiters)
        if (calls_differ(wait->head, head_of(hang, *waiter)))
            return true;
    return false;
}

typedef bool actors_differ(const struct hang_case *, const struct actor *, const struct actor *);

/** One of those that are alike and more than half of all, or NULL. */
static const struct actor *find_majority(const struct hang_case *hang, const actor_list *actors,
                                         actors_differ *are_unlike)
{
    const struct actor *leader = NULL;
    size_t lead = 0, alike = 0;
    VECTOR_EACH (actor, actors) {
        leader = lead ? leader : *actor;
        lead += are_unlike(hang, leader, *actor) ? -1 : 1;
    }
    VECTOR_EACH (actor, actors)
        alike += !are_unlike(hang, leader, *actor);
    return 2 * alike > actors->count ? leader : NULL;
}

static bool called_otherwise(const struct hang_case *hang, const struct actor *a,
                             const struct actor *b)
{
    return calls_differ(head_of(hang, a), head_of(hang, b));
}

static bool waits_elsewhere(const struct hang_case *hang, const struct actor *a,
                            const struct actor *b)
{
    (void)hang;
    return a->wait != b->wait;
}

static bool stands_elsewhere(const struct hang_case *hang, const struct actor *a,
                             const struct actor *b)
{
    const struct trace *trace = hang->scene->trace;
    const struct symbol *one = &trace->symbols.items[stack_place(trace, a->driver->stack)],
                        *other = &trace->symbols.items[stack_place(trace, b->driver->stack)];
    // A loop may be caught on any of its lines.
    return differ(one->name, other->name) ||
           (one->line != other->line && !(a->driver->changes && b->driver->changes));
}

static void blame_minority(struct hang_case *hang, const actor_list *actors,
                           actors_differ *are_unlike)
{
    const struct actor *usual = find_majority(hang, actors, are_unlike);
    VECTOR_EACH (actor, actors)
        if (usual && are_unlike(hang, usual, *actor))
            blame(hang, *actor, CAUSE_MISMATCH);
}

static bool runs_on_gpu(const struct hang_case *hang, const struct wait *wait)
{
    const struct group *group = positions_group(&hang->graph.positions, wait->head->group);
    return !group || !group->backend || CONTAINS(group->backend, "nccl");
}

static void blame_within(struct hang_case *hang, const struct wait *wait)
{
    if (wait_is_mismatched(hang, wait)) {
        blame_minority(hang, &wait->waiters, called_otherwise);
        return;
    }
    if (!wait_is_complete(wait) || !runs_on_gpu(hang, wait))
        return;
    bool any_started = false;
    VECTOR_EACH (waiter, &wait->waiters)
        any_started |= head_of(hang, *waiter)->is_started;
    VECTOR_EACH (waiter, &wait->waiters) {
        if (wait->is_long_past)
            blame(hang, *waiter, CAUSE_GPU);
        else if (any_started && !head_of(hang, *waiter)->is_started)
            blame(hang, *waiter, CAUSE_KERNEL);
    }
}

/** An idle server's other ranks wait to be told of a request; in anything else it is missed. */
static bool is_missed_while_idle(const struct hang_case *hang, const struct actor *idle)
{
    VECTOR_EACH (wait, &hang->graph.waits) {
        const char *op = (*wait)->head->op;
        if (op && CONTAINS(op, "broadcast", "recv", "scatter", "barrier") &&
            !CONTAINS(op, "reduce"))
            continue;
        VECTOR_EACH (member, &(*wait)->awaited)
            if (*member == idle)
                return true;
    }
    return false;
}

static enum standing first_standing(const struct hang_case *hang, const struct actor *worker)
{
    if (worker->pace == PACE_MOVING)
        return STANDING_MOVING;
    if (worker->pace == PACE_WORKING && worker->posture != POSTURE_COLLECTIVE)
        return STANDING_WORKING;
    if (worker->wait)
        return STANDING_WAITING;
    return worker->is_idle && !(worker->is_awaited && is_missed_while_idle(hang, worker))
               ? STANDING_IDLE
               : STANDING_NONE;
}

static bool is_doomed(const struct actor *worker)
{
    return worker->posture == POSTURE_DEAD || worker->posture == POSTURE_STOPPED ||
           (has_own_exception(worker) && worker->standing != STANDING_MOVING &&
            worker->standing != STANDING_WORKING && worker->standing != STANDING_IDLE);
}

static bool has_roots(const struct hang_case *hang)
{
    return hang->culprits.count || hang->job->absent.count ||
           job_has_standing(hang->job, STANDING_WORKING) ||
           job_has_standing(hang->job, STANDING_MOVING);
}

/** NCCL's own count of a rank's collectives, which is all there is without a flight recorder. */
static void blame_by_ras(struct hang_case *hang, const actor_list *stuck)
{
    struct interner names = {0};
    SCOPED(map) struct map most = {0};
    for (int pass = 0; pass < 2; pass++)
        VECTOR_EACH (worker, stuck) {
            struct fact_range groups =
                facts_of_process(hang->scene->facts, "group", (*worker)->process);
            VECTOR_EACH (group, &groups) {
                const char *name = fact_text(group, "name");
                int64_t count = fact_integer(group, "enqueued");
                if (!name || count < 0 || differ(fact_text(group, "origin") ?: "", "ras"))
                    continue;
                bool added;
                uint64_t *highest = map_slot(&most, intern(&names, name, strlen(name), &added));
                hang->failed |= !highest;
                if (highest && pass && (uint64_t)count < *highest)
                    (*worker)->is_awaited = true;
                else if (highest)
                    *highest = MAX(*highest, (uint64_t)count);
            }
        }
    interner_free(&names);
}

/**
 * Workers that stand still outside any known collective. One that waits for its GPU may be in a
 * collective that nothing recorded, as in a CUDA graph; a loop that most ranks share may poll one.
 */
static void blame_stuck(struct hang_case *hang, const actor_list *stuck)
{
    bool all_blind = stuck->count > 1 && !hang->graph.waits.count;
    VECTOR_EACH (worker, stuck)
        all_blind &= (*worker)->driver != NULL;
    const struct actor *usual = all_blind ? find_majority(hang, stuck, stands_elsewhere) : NULL;
    bool any_unusual = false;
    VECTOR_EACH (worker, stuck)
        any_unusual |= usual && stands_elsewhere(hang, usual, *worker);
    if (all_blind)
        blame_by_ras(hang, stuck);

    SCOPED(vector) actor_list victims = {0};
    VECTOR_EACH (worker, stuck) {
        bool polls =
            any_unusual && usual->pace == PACE_LOOPING && !stands_elsewhere(hang, usual, *worker);
        bool may_wait = (*worker)->posture == POSTURE_GPU_WAIT && hang->job->workers.count > 1;
        if ((polls || may_wait) && !((*worker)->is_awaited && hang->graph.waits.count))
            hang->failed |= !vector_push(&victims, *worker);
        else
            blame(hang, *worker, cause_of(*worker));
    }
    if (!has_roots(hang))
        VECTOR_EACH (worker, &victims)
            if ((*worker)->is_awaited)
                blame(hang, *worker, cause_of(*worker));

    SCOPED(vector) actor_list roots = {0}, waiters = {0};
    VECTOR_EACH (worker, &victims)
        if ((*worker)->standing != STANDING_CULPRIT) {
            (*worker)->standing = STANDING_WAITING;
            hang->failed |= !vector_push(&waiters, *worker);
        }
    VECTOR_EACH (worker, &hang->job->workers)
        if ((*worker)->standing != STANDING_WAITING && (*worker)->standing != STANDING_NONE)
            hang->failed |= !vector_push(&roots, *worker);
    graph_add_guess(&hang->graph, &waiters, &roots);
}

/** In a circle of waits, a rank may only have posted its call, and be stuck on something else. */
static void blame_circle(struct hang_case *hang)
{
    SCOPED(vector) actor_list circle = {0};
    VECTOR_EACH (worker, &hang->job->workers) {
        const struct wait *wait = (*worker)->wait;
        if (wait && wait->depth == UNKNOWN && (*worker)->is_awaited)
            hang->failed |= !vector_push(&circle, *worker);
    }
    VECTOR_EACH (worker, &circle) {
        enum cause cause = cause_of(*worker);
        if (cause != CAUSE_ABSENT && cause != CAUSE_KERNEL && (*worker)->pace == PACE_STILL)
            blame(hang, *worker, cause);
    }
    if (!hang->culprits.count)
        blame_minority(hang, &circle, waits_elsewhere);
    if (hang->culprits.count)
        return;
    // A receive awaits one peer alone, but those in that peer's call have a vote too.
    SCOPED(vector) actor_list voters = {0};
    VECTOR_EACH (wait, &hang->graph.waits) {
        bool is_in_circle = false;
        VECTOR_EACH (waiter, &(*wait)->waiters)
            is_in_circle |= (*wait)->depth == UNKNOWN && (*waiter)->is_awaited;
        VECTOR_EACH (waiter, &(*wait)->waiters)
            hang->failed |= is_in_circle && !vector_push(&voters, *waiter);
    }
    blame_minority(hang, &voters, waits_elsewhere);
}

void blame_find(struct hang_case *hang)
{
    SCOPED(vector) actor_list stuck = {0};
    VECTOR_EACH (worker, &hang->job->workers) {
        (*worker)->standing = first_standing(hang, *worker);
        if (is_doomed(*worker))
            blame(hang, *worker, cause_of(*worker));
    }
    VECTOR_EACH (wait, &hang->graph.waits)
        blame_within(hang, *wait);
    bool any_moves = job_has_standing(hang->job, STANDING_MOVING);
    // Once a rank has failed, the others may have given up too, and be on their way out.
    bool has_failure = hang->culprits.count || hang->job->absent.count;
    VECTOR_EACH (worker, &hang->job->workers) {
        bool is_seen = (*worker)->is_dump ? (*worker)->is_awaited : (*worker)->driver != NULL;
        bool gave_up = actor_exception(*worker) || (*worker)->posture == POSTURE_TEARDOWN;
        // Such as a serving engine, which only feeds its ranks.
        bool is_aside = (*worker)->rank == UNKNOWN && hang->job->by_rank.count;
        bool may_keep_up = any_moves && !(*worker)->is_awaited && (*worker)->pace == PACE_LOOPING;
        if ((*worker)->standing == STANDING_NONE && is_seen && !is_aside && !may_keep_up &&
            !(has_failure && gave_up))
            hang->failed |= !vector_push(&stuck, *worker);
    }
    blame_stuck(hang, &stuck);
    graph_measure(&hang->graph);
    if (!hang->culprits.count) {
        blame_circle(hang);
        graph_measure(&hang->graph);
    }
}
