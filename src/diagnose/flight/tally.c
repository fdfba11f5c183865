#include "diagnose/flight/tally.h"

#include "base/intern.h"
#include "base/words.h"

/** NULL when out of memory. */
static struct group_tally *group_named(struct tally *tally, struct interner *names,
                                       const char *name)
{
    bool added;
    uint32_t id = intern(names, name ?: "", strlen(name ?: ""), &added);
    struct group_tally group = {.name = name, .enqueued = UNKNOWN, .completed = UNKNOWN};
    return !id || (added && !vector_push(&tally->groups, group)) ? NULL
                                                                 : &tally->groups.items[id - 1];
}

static bool gather_groups(const struct ledger *ledger, struct interner *names, struct tally *tally)
{
    VECTOR_EACH (known, &ledger->groups) {
        if (!known->name || !*known->name)
            continue; // older gloo files all its groups under no name
        struct group_tally *group = group_named(tally, names, known->name);
        if (!group)
            return false;
        group->description = known->description;
        group->ranks = known->ranks;
    }
    VECTOR_EACH (entry, &ledger->entries) {
        struct group_tally *group = group_named(tally, names, entry->group);
        if (!group)
            return false;
        group->description = entry->description ?: group->description;
        group->newest = entry;
        if (!entry->is_p2p)
            group->newest_collective = entry;
        tally->entries[entry - ledger->entries.items].group = group - tally->groups.items;
    }
    return true;
}

struct numbered {
    int64_t number;
    size_t index;
};

static int by_number(const void *a, const void *b)
{
    return COMPARE(((const struct numbered *)a)->number, ((const struct numbered *)b)->number);
}

// pg_status has ids where pg_config has names, and only entries have both. But both count up as
// groups are made, so if there are as many of each, they pair up in order.
static bool pair_in_order(const struct ledger *ledger, struct tally *tally)
{
    SCOPED(vector) VECTOR(struct numbered) names = {0};
    SCOPED(vector) VECTOR(struct numbered) ids = {0};
    if (tally->groups.count != ledger->statuses.count)
        return true;
    for (size_t i = 0; i < tally->groups.count; i++) {
        const char *name = tally->groups.items[i].name ?: "";
        size_t digits = strspn(name, "0123456789");
        if (!digits || digits > 9 || name[digits])
            return true;
        if (!vector_push(&names, (struct numbered){strtol(name, NULL, 10), i}) ||
            !vector_push(&ids, (struct numbered){ledger->statuses.items[i].group_id, i}))
            return false;
    }
    vector_sort(&names, by_number);
    vector_sort(&ids, by_number);
    for (size_t i = 0; i < names.count; i++) {
        const struct ledger_entry *entry = tally->groups.items[names.items[i].index].newest;
        if (entry && entry->group_id != ids.items[i].number)
            return true;
    }
    for (size_t i = 0; i < names.count; i++)
        tally->groups.items[names.items[i].index].status =
            &ledger->statuses.items[ids.items[i].index];
    return true;
}

static bool find_statuses(const struct ledger *ledger, struct tally *tally)
{
    SCOPED(map) struct map by_id = {0};
    for (size_t i = 0; i < ledger->statuses.count; i++)
        if (!map_put(&by_id, ledger->statuses.items[i].group_id, i))
            return false;
    VECTOR_EACH (group, &tally->groups) {
        const uint64_t *index = group->newest ? map_find(&by_id, group->newest->group_id) : NULL;
        if (index)
            group->status = &ledger->statuses.items[*index];
    }
    return pair_in_order(ledger, tally);
}

static bool runs_on_gpu(const struct ledger_entry *entry)
{
    return STARTS_WITH(entry->profiling_name ?: "", "nccl:", "xccl:");
}

static bool has_sends(const struct group_tally *group)
{
    return group->newest->is_p2p || group->newest->p2p_sequence > 0;
}

/** What the later entries of a group have shown. */
struct hindsight {
    const struct ledger_entry *batch; // the entry that closes a batch, or the last of its parts
    enum entry_state batch_state;
    struct entry_tally *closer;
    int64_t completed_collective;
};

// A dump of active entries lacks the one that closed a finished batch, and keeps its parts.
static bool closer_was_left_out(const struct ledger *ledger, const struct ledger_entry *entry,
                                const struct group_tally *group)
{
    bool next_is_missing = entry == vector_last(&ledger->entries) ||
                           (entry->order != UNKNOWN && entry[1].order - 1 > entry->order);
    return next_is_missing && !entry->is_retired && group->status &&
           entry->is_p2p == has_sends(group) && entry_sequence(entry) != UNKNOWN &&
           entry_sequence(entry) <= group->status->completed;
}

// The parts of a batch, such as batch_isend_irecv's, stay "scheduled" for ever. Their state is that
// of the "coalesced" entry after them.
static void settle_on_gpu(const struct ledger_entry *entry, bool ends_finished_batch,
                          struct hindsight *later, struct entry_tally *out)
{
    const struct ledger_entry *batch = later->batch;
    if (batch && entry_sequence(batch) != UNKNOWN && entry->state == ENTRY_SCHEDULED &&
        entry_sequence(batch) ==
            (batch->is_p2p ? entry->p2p_sequence : entry->collective_sequence) &&
        (entry->is_p2p || !batch->is_p2p)) {
        out->state = later->batch_state;
        out->is_redundant = !entry->is_p2p;
        if (entry->is_p2p && later->closer)
            later->closer->is_redundant = true;
        return;
    }
    // A group's collectives run in order.
    if (ends_finished_batch || (!entry->is_p2p && entry->collective_sequence != UNKNOWN &&
                                entry->collective_sequence < later->completed_collective))
        out->state = ENTRY_COMPLETED;
    bool closes = ends_with(entry->profiling_name, ":coalesced");
    later->batch = closes || ends_finished_batch ? entry : NULL;
    later->batch_state = out->state;
    later->closer = closes ? out : NULL;
    if (!entry->is_p2p && out->state == ENTRY_COMPLETED)
        later->completed_collective = MAX(later->completed_collective, entry->collective_sequence);
}

static bool settle_states(const struct ledger *ledger, struct tally *tally)
{
    SCOPED(memory) struct hindsight *later = calloc(tally->groups.count + 1, sizeof(*later));
    if (!later)
        return false;
    bool only_active = true;
    VECTOR_EACH (entry, &ledger->entries)
        only_active &= entry->state != ENTRY_COMPLETED;
    for (size_t i = ledger->entries.count; i-- > 0;) {
        const struct ledger_entry *entry = &ledger->entries.items[i];
        struct entry_tally *out = &tally->entries[i];
        const struct group_tally *group = &tally->groups.items[out->group];
        out->state = entry->state;
        // NCCL also retires what has timed out; gloo has no other sign of an end.
        if (runs_on_gpu(entry))
            settle_on_gpu(entry, only_active && closer_was_left_out(ledger, entry, group),
                          &later[out->group], out);
        else if (entry->is_retired)
            out->state = ENTRY_COMPLETED;
    }
    return true;
}

/** 1 where gloo numbers its statuses from 0, and its entries from 1, as in torch 2.16. */
static int status_lag(const struct tally *tally)
{
    int lag = 0;
    VECTOR_EACH (group, &tally->groups) {
        if (!group->newest || !group->status || has_sends(group))
            continue;
        if (runs_on_gpu(group->newest) || group->newest->collective_sequence < 1 ||
            group->newest->collective_sequence - 1 != group->status->enqueued)
            return 0;
        lag = 1;
    }
    return lag;
}

static int64_t status_number(int64_t number, int lag)
{
    return number < 0 ? 0 : MIN(number, INT64_MAX - lag) + lag;
}

static void count_collectives(const struct ledger *ledger, struct tally *tally)
{
    int lag = status_lag(tally);
    VECTOR_EACH (group, &tally->groups) {
        if (group->newest) {
            // Sends, too, carry the number of the last collective.
            group->enqueued = group->completed = group->newest->collective_sequence;
        } else if (group->status && group->status->enqueued >= 0) {
            group->enqueued = status_number(group->status->enqueued, lag);
            group->completed = status_number(group->status->completed, lag);
            group->may_count_sends = true;
        }
    }
    for (size_t i = 0; i < ledger->entries.count; i++) {
        const struct ledger_entry *entry = &ledger->entries.items[i];
        struct group_tally *group = &tally->groups.items[tally->entries[i].group];
        if (tally->entries[i].is_redundant)
            continue;
        if (tally->entries[i].state == ENTRY_COMPLETED) {
            group->last_completed = entry;
            continue;
        }
        group->oldest_unfinished = group->oldest_unfinished ?: entry;
        if (!entry->is_p2p && entry->collective_sequence > 0)
            group->completed = MIN(group->completed, entry->collective_sequence - 1);
    }
    // The oldest unfinished ones may have been overwritten.
    VECTOR_EACH (group, &tally->groups)
        if (group->newest && !group->last_completed && group->status && !has_sends(group) &&
            group->status->completed >= 0)
            group->completed = MIN(group->completed, status_number(group->status->completed, lag));
}

bool tally_make(const struct ledger *ledger, struct tally *tally)
{
    struct interner names = {0};
    tally->entries = calloc(ledger->entries.count + 1, sizeof(*tally->entries));
    bool made = tally->entries && gather_groups(ledger, &names, tally) &&
                find_statuses(ledger, tally) && settle_states(ledger, tally);
    interner_free(&names);
    if (made)
        count_collectives(ledger, tally);
    return made;
}
