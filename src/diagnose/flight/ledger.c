#include "diagnose/flight/ledger.h"

#include "analysis/phrases.h"
#include "diagnose/flight/rank_list.h"
#include "diagnose/flight/tally.h"
#include "trace/part_request.h"

#define MAX_UNFINISHED 256

/** "nccl:send 0->1" */
struct title {
    struct phrase backend, op;
    int64_t peer_place; // in the group
};

static struct title title_of(const struct ledger_entry *entry)
{
    struct title title = {.peer_place = UNKNOWN};
    const char *name = entry && entry->profiling_name ? entry->profiling_name : "";
    const char *colon = strchr(name, ':'), *op = colon ? colon + 1 : name;
    if (colon) {
        title.backend = phrase_of(name);
        title.backend.text[strcspn(title.backend.text, ":")] = '\0';
    }
    title.op = phrase_of(op);
    title.op.text[strcspn(title.op.text, " ")] = '\0';
    const char *arrow = strstr(op, "->") ?: strstr(op, "<-");
    if (arrow && arrow[2] >= '0' && arrow[2] <= '9')
        title.peer_place = strtoll(arrow + 2, NULL, 10);
    return title;
}

static bool is_default(const struct group_tally *group)
{
    return group->description && strcmp(group->description, "default_pg") == 0;
}

static void note_entry(struct examination *examination, uint32_t process,
                       const struct ledger_entry *entry, enum entry_state state,
                       const struct group_tally *group, const char *members)
{
    static const char *const state_names[] = {"scheduled", "started", "completed"};
    struct title title = title_of(entry);
    int64_t peer =
        *members || !is_default(group) ? rank_list_at(members, title.peer_place) : title.peer_place;
    NOTE(examination, process, "collective", arg_integer("order", entry->order),
         arg_text("group", entry->group), arg_text("op", title.op.text),
         arg_integer("sequence", entry_sequence(entry)), arg_integer("is_p2p", entry->is_p2p),
         arg_integer("peer", peer), arg_text("state", state_names[state]),
         arg_text("sizes", entry->sizes), arg_text("dtype", entry->dtype),
         arg_integer("age_ns", entry->age_ns), arg_text("location", entry->location));
}

static void note_group(struct examination *examination, uint32_t process,
                       const struct group_tally *group, const char *members)
{
    struct title title = title_of(group->newest);
    NOTE(examination, process, "group", arg_text("name", group->name),
         arg_text("description", group->description), arg_text("members", members),
         arg_text("backend", title.backend.text), arg_integer("enqueued", group->enqueued),
         arg_integer("completed", group->completed),
         arg_integer("may_count_sends", group->may_count_sends ? 1 : UNKNOWN),
         arg_text("origin", "recorder"));
}

void ledger_note(struct examination *examination, uint32_t process, int64_t rank,
                 const struct ledger *ledger)
{
    SCOPED(tally) struct tally tally = {0};
    SCOPED(buffer) struct buffer lists = {0};
    SCOPED(memory)
    size_t *list_starts =
        tally_make(ledger, &tally) ? calloc(tally.groups.count + 1, sizeof(size_t)) : NULL;
    if (!list_starts) {
        examination->failed = true;
        return;
    }
    VECTOR_EACH (group, &tally.groups) {
        size_t start = list_starts[group - tally.groups.items] = lists.size;
        rank_list_shorten(group->ranks ?: "", strlen(group->ranks ?: ""), &lists);
        buffer_append(&lists, "", 1);
        if (lists.failed) {
            examination->failed = true;
            return;
        }
        char *members = (char *)lists.data + start;
        // A list without the rank itself is not in the job's numbers.
        if (rank != UNKNOWN && !ranks_have(members, rank))
            *members = '\0';
        note_group(examination, process, group, members);
    }
    size_t unfinished = 0;
    for (size_t i = 0; i < ledger->entries.count; i++) {
        const struct ledger_entry *entry = &ledger->entries.items[i];
        struct entry_tally settled = tally.entries[i];
        const struct group_tally *group = &tally.groups.items[settled.group];
        if (settled.is_redundant)
            continue;
        if (settled.state == ENTRY_COMPLETED
                ? entry == group->last_completed
                : unfinished++ < MAX_UNFINISHED || entry == group->oldest_unfinished ||
                      entry == group->newest || entry == group->newest_collective)
            note_entry(examination, process, entry, settled.state, group,
                       buffer_string(&lists) + list_starts[settled.group]);
    }
}
