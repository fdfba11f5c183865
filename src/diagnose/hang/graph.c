#include "diagnose/hang/graph.h"

#include <inttypes.h>

#include "trace/part_request.h"

#define MOST_EDGES 5000000
#define DEEPEST_CHAIN 256

static bool is_same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/** NULL when out of memory. */
static struct wait *add_wait(struct graph *graph, const struct head *head)
{
    SCOPED(memory) struct wait *wait = malloc(sizeof(*wait));
    if (!wait || !vector_push(&graph->waits, wait)) {
        graph->failed = true;
        return NULL;
    }
    *wait = (struct wait){.head = head, .depth = UNKNOWN};
    return TAKE(wait);
}

static void gather_waiters(struct graph *graph)
{
    struct interner keys = {0};
    SCOPED(buffer) struct buffer key = {0};
    VECTOR_EACH (worker, &graph->positions.job->workers) {
        const struct head *head = positions_head(&graph->positions, *worker);
        if (!head->exists || (*worker)->pace == PACE_MOVING || graph->failed)
            continue;
        key.size = 0;
        buffer_printf(&key, "%" PRId64 " %" PRId64 " %s", head->sequence,
                      head->is_p2p ? (int64_t)(*worker)->process : UNKNOWN, head->group ?: "");
        bool added;
        uint32_t id = key.failed ? 0 : intern(&keys, key.data, key.size, &added);
        struct wait *wait = !id ? NULL : added ? add_wait(graph, head) : graph->waits.items[id - 1];
        graph->failed |= !wait || !vector_push(&wait->waiters, *worker);
        (*worker)->wait = wait;
    }
    interner_free(&keys);
}

static void await(struct graph *graph, struct wait *wait, struct actor *member)
{
    member->is_awaited = true;
    graph->failed |= !vector_push(&wait->awaited, member);
}

/** Without numbers, any collective of the group, or of a group that is not known, may be this one.
 */
static bool may_have_come(const struct head *head, const struct head *other)
{
    bool is_other_call = !head->is_recorded && !other->is_recorded && head->op && other->op &&
                         strcmp(head->op, other->op) != 0;
    return other->exists && !other->is_p2p && !is_other_call &&
           (head->sequence == UNKNOWN || other->sequence == UNKNOWN) &&
           (!head->group || !other->group || is_same_text(head->group, other->group));
}

static void place_member(struct graph *graph, struct wait *wait, struct actor *member)
{
    const struct head *head = wait->head, *other = positions_head(&graph->positions, member);
    if (member->wait == wait || (member->wait && may_have_come(head, other)))
        return;
    int64_t finished = positions_finished(&graph->positions, member, head->group);
    if (head->sequence == UNKNOWN || finished < head->sequence) {
        await(graph, wait, member);
        return;
    }
    wait->is_long_past |= finished > head->sequence;
    graph->failed |= !vector_push(&wait->past, member);
}

static bool left_evidence(const struct graph *graph, const struct actor *member)
{
    return member && (member->is_dump || member->posture != POSTURE_UNSEEN ||
                      positions_head(&graph->positions, member)->exists);
}

static void place_rank(struct graph *graph, struct wait *wait, int32_t rank)
{
    struct actor *member = job_rank(graph->positions.job, rank);
    if (left_evidence(graph, member))
        place_member(graph, wait, member);
    else
        graph->failed |= !vector_push(&wait->unseen, rank);
}

static void link_p2p(struct graph *graph, struct wait *wait)
{
    struct actor *peer = job_rank(graph->positions.job, wait->head->peer);
    if (!left_evidence(graph, peer)) {
        graph->failed |= !vector_push(&wait->unseen, wait->head->peer);
        return;
    }
    const struct head *head = wait->head, *other = positions_head(&graph->positions, peer);
    wait->is_answered = peer->wait && other->is_p2p &&
                        other->peer == wait->waiters.items[0]->rank &&
                        is_same_text(head->group, other->group) && head->op && other->op &&
                        !strstr(head->op, "send") != !strstr(other->op, "send");
    if (!wait->is_answered)
        await(graph, wait, peer);
}

/** Returns how many members it looked at. */
static size_t link_collective(struct graph *graph, struct wait *wait)
{
    const struct job *job = graph->positions.job;
    const struct group *group = positions_group(&graph->positions, wait->head->group);
    char everyone[32];
    snprintf(everyone, sizeof(everyone), "0-%" PRId64, MAX(job->world_size, 0) - 1);
    const char *members = group && group->members ? group->members : NULL;
    if (!job->by_rank.count || (!members && job->world_size < (int64_t)job->workers.count)) {
        VECTOR_EACH (worker, &job->workers)
            if (left_evidence(graph, *worker) &&
                (!job->by_rank.count || (*worker)->rank != UNKNOWN))
                place_member(graph, wait, *worker);
        return job->workers.count;
    }
    members = members ?: everyone;
    size_t count = 0;
    for (struct rank_range range;
         count < MOST_EDGES && ranks_next(&members, &range) && range.last < MOST_RANKS;)
        for (int32_t rank = range.first; rank <= range.last; rank++, count++)
            place_rank(graph, wait, rank);
    return count;
}

struct error *graph_build(struct graph *graph)
{
    struct error *error = positions_read(&graph->positions);
    if (error)
        return error;
    gather_waiters(graph);
    size_t edges = 0;
    VECTOR_EACH (wait, &graph->waits) {
        graph->is_cut_short |= edges > MOST_EDGES;
        if (graph->failed || graph->is_cut_short)
            break;
        if ((*wait)->head->is_p2p && (*wait)->head->peer != UNKNOWN)
            link_p2p(graph, *wait);
        else
            edges += link_collective(graph, *wait);
    }
    return graph->failed ? error_no_memory() : NULL;
}

void graph_add_guess(struct graph *graph, actor_list *waiters, const actor_list *awaited)
{
    static const struct head unknown = {.sequence = UNKNOWN, .peer = UNKNOWN, .age = UNKNOWN};
    struct wait *wait = waiters->count ? add_wait(graph, &unknown) : NULL;
    if (!wait)
        return;
    wait->waiters = *waiters;
    *waiters = (actor_list){0};
    VECTOR_EACH (waiter, &wait->waiters)
        (*waiter)->wait = wait;
    VECTOR_EACH (member, awaited)
        await(graph, wait, *member);
}

const struct fact *job_absence(const struct job *job, int32_t rank)
{
    VECTOR_EACH (fact, &job->absent)
        if (fact_integer(*fact, "rank") == rank)
            return *fact;
    return NULL;
}

static bool is_root(const struct actor *actor)
{
    return actor->standing == STANDING_CULPRIT || actor->standing == STANDING_WORKING ||
           actor->standing == STANDING_IDLE || actor->standing == STANDING_MOVING;
}

static bool lies_at(const struct wait *wait, int depth)
{
    // One that waits only for ranks without evidence, or for nobody, is where a chain ends.
    if (!depth && !wait->awaited.count)
        return true;
    VECTOR_EACH (member, &wait->awaited)
        if (depth ? (*member)->wait && (*member)->wait->depth == depth - 1 : is_root(*member))
            return true;
    return false;
}

void graph_measure(struct graph *graph)
{
    bool found = true;
    for (int depth = 0; found && depth < DEEPEST_CHAIN; depth++) {
        found = false;
        VECTOR_EACH (wait, &graph->waits)
            if ((*wait)->depth == UNKNOWN && lies_at(*wait, depth)) {
                (*wait)->depth = depth;
                found = true;
            }
    }
}

void scoped_graph(struct graph *graph)
{
    VECTOR_EACH (wait, &graph->waits) {
        vector_free(&(*wait)->waiters);
        vector_free(&(*wait)->awaited);
        vector_free(&(*wait)->past);
        vector_free(&(*wait)->unseen);
        free(*wait);
    }
    vector_free(&graph->waits);
    scoped_positions(&graph->positions);
}
