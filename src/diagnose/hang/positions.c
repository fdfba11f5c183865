#include "diagnose/hang/positions.h"

#include "base/words.h"

static uint32_t group_id(const struct positions *positions, const char *name)
{
    return name ? interner_find(&positions->names, name, strlen(name)) : 0;
}

const struct group *positions_group(const struct positions *positions, const char *name)
{
    uint32_t id = group_id(positions, name);
    return id ? &positions->groups.items[id - 1] : NULL;
}

/** Returns its id; 0 if it has no name. */
static uint32_t learn_group(struct positions *positions, struct group said)
{
    if (!said.name || positions->failed)
        return 0;
    bool added;
    uint32_t id = intern(&positions->names, said.name, strlen(said.name), &added);
    if (!id || (added && !vector_push(&positions->groups, said))) {
        positions->failed = true;
        return 0;
    }
    struct group *group = &positions->groups.items[id - 1];
    group->description = group->description ?: said.description;
    group->members = group->members ?: said.members;
    group->backend = group->backend ?: said.backend;
    return id;
}

int64_t positions_finished(const struct positions *positions, const struct actor *worker,
                           const char *group)
{
    const uint64_t *sequence =
        map_find(&positions->finished, map_pair(group_id(positions, group), worker->process));
    return sequence ? (int64_t)*sequence : UNKNOWN;
}

static bool is_finished(const struct fact *entry)
{
    return strcmp(fact_text(entry, "state") ?: "", "completed") == 0;
}

/** Dumps may list unfinished entries alone; then all before the first of them are finished. */
static void note_finished(struct positions *positions, const struct actor *worker,
                          struct fact_range entries)
{
    SCOPED(map) struct map has_unfinished = {0};
    VECTOR_EACH (entry, &entries) {
        uint32_t id = learn_group(positions, (struct group){.name = fact_text(entry, "group")});
        int64_t sequence = fact_integer(entry, "sequence");
        if (!id || sequence < 1 || fact_integer(entry, "is_p2p") > 0)
            continue;
        uint64_t *finished = map_slot(&positions->finished, map_pair(id, worker->process));
        uint64_t *bounded = map_slot(&has_unfinished, id);
        if (!finished || !bounded) {
            positions->failed = true;
        } else if (!is_finished(entry)) {
            *finished = *bounded ? MIN(*finished, sequence - UINT64_C(1)) : sequence - UINT64_C(1);
            *bounded = true;
        } else if (!*bounded) {
            *finished = MAX(*finished, (uint64_t)sequence);
        }
    }
}

static struct head head_of_entry(const struct fact *entry)
{
    return (struct head){
        .group = fact_text(entry, "group"),
        .op = fact_text(entry, "op"),
        .sizes = fact_text(entry, "sizes"),
        .dtype = fact_text(entry, "dtype"),
        .location = fact_text(entry, "location"),
        .sequence = fact_integer(entry, "sequence"),
        .peer = fact_integer(entry, "peer"),
        .age = fact_integer(entry, "age_ns"),
        .exists = true,
        .is_p2p = fact_integer(entry, "is_p2p") > 0,
        .is_recorded = true,
        .is_started = strcmp(fact_text(entry, "state") ?: "", "started") == 0,
    };
}

static struct head head_of_call(const struct fact *call)
{
    const char *op = fact_text(call, "op");
    return (struct head){.group = fact_text(call, "group"),
                         .op = op,
                         .sizes = fact_text(call, "sizes"),
                         .dtype = fact_text(call, "dtype"),
                         .sequence = UNKNOWN,
                         .peer = fact_integer(call, "peer"),
                         .age = UNKNOWN,
                         .exists = true,
                         .is_p2p = op && CONTAINS(op, "send", "recv")};
}

/** In `group`, unless that is NULL. The entry that closes a batch of sends names no peer. */
static const struct fact *oldest_unfinished(struct fact_range entries, const char *group)
{
    const struct fact *oldest = NULL;
    VECTOR_EACH (entry, &entries)
        if (!is_finished(entry) &&
            (fact_integer(entry, "is_p2p") <= 0 || fact_integer(entry, "peer") != UNKNOWN) &&
            (!group || strcmp(fact_text(entry, "group") ?: "", group) == 0) &&
            (!oldest || fact_integer(entry, "order") < fact_integer(oldest, "order")))
            oldest = entry;
    return oldest;
}

static const struct fact *drivers_call(const struct scene *scene, const struct actor *worker)
{
    struct fact_range calls = facts_of_process(scene->facts, "call", worker->process);
    VECTOR_EACH (call, &calls)
        if (worker->posture == POSTURE_COLLECTIVE || worker->posture == POSTURE_STOPPED)
            if (worker->driver &&
                fact_integer(call, "tid") == scene->trace->tracks.items[worker->driver->track].id)
                return call;
    return NULL;
}

static struct head find_head(struct positions *positions, const struct actor *worker,
                             struct fact_range entries)
{
    const struct fact *call = drivers_call(positions->scene, worker);
    struct head called = head_of_call(call);
    learn_group(positions, (struct group){called.group, .members = fact_text(call, "members")});
    // A GPU works in order, so its oldest entry holds it. gloo holds a thread where it is called.
    const struct group *group = positions_group(positions, called.group);
    bool holds_here = group && group->backend && !CONTAINS(group->backend, "nccl");
    const struct fact *entry = oldest_unfinished(entries, holds_here ? called.group : NULL);
    if (entry && !(holds_here && called.is_p2p))
        return head_of_entry(entry);
    called.exists = call || worker->posture == POSTURE_COLLECTIVE;
    if (!call && called.exists &&
        stack_awaits_gradients(positions->scene->trace, worker->driver->stack))
        called.op = "all_reduce";
    return called;
}

struct error *positions_read(struct positions *positions)
{
    const actor_list *workers = &positions->job->workers;
    const fact_list *facts = positions->scene->facts;
    if (!(positions->heads = calloc(workers->count + 1, sizeof(*positions->heads))))
        return error_no_memory();
    for (size_t i = 0; i < workers->count; i++) {
        const struct actor *worker = workers->items[i];
        struct fact_range groups = facts_of_process(facts, "group", worker->process);
        VECTOR_EACH (group, &groups)
            learn_group(positions,
                        (struct group){fact_text(group, "name"), fact_text(group, "description"),
                                       fact_text(group, "members"), fact_text(group, "backend")});
        struct fact_range entries = facts_of_process(facts, "collective", worker->process);
        note_finished(positions, worker, entries);
        positions->heads[i] = find_head(positions, worker, entries);
        positions->failed |= !map_put(&positions->indexes, worker->process, i);
    }
    return positions->failed ? error_no_memory() : NULL;
}

const struct head *positions_head(const struct positions *positions, const struct actor *worker)
{
    return &positions->heads[*map_find(&positions->indexes, worker->process)];
}

const struct fact *positions_last_entry(const struct scene *scene, const struct actor *worker)
{
    struct fact_range entries = facts_of_process(scene->facts, "collective", worker->process);
    const struct fact *last = NULL;
    VECTOR_EACH (entry, &entries)
        if (!last || fact_integer(entry, "order") > fact_integer(last, "order"))
            last = entry;
    return last;
}

void scoped_positions(struct positions *positions)
{
    free(positions->heads);
    interner_free(&positions->names);
    vector_free(&positions->groups);
    map_free(&positions->finished);
    map_free(&positions->indexes);
}
