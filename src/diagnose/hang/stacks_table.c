// Threads with the same stack, as one row.
#include "base/print.h"
#include "diagnose/hang/naming.h"
#include "diagnose/hang/tables.h"

static const struct column columns[] = {
    {"ranks", "Ranks"},      {"pids", "PIDs"},         {"count", "Threads"}, {"thread", "Thread"},
    {"is_driving", NULL},    {"standing", "Standing"}, {"state", "State"},   {"location", "Place"},
    {"exception", "Raised"}, {"stack", NULL},          {"role", NULL},
};

static const char *const standings[] = {NULL, "culprit", "waiting", "working", "idle", "moving"};

struct crowd {
    const struct actor *actor; // the first, and its thread
    const struct thread *thread;
    actor_list actors;
    size_t threads;
    bool is_driving;
};

typedef VECTOR(struct crowd) crowd_list;

static void scoped_crowds(crowd_list *crowds)
{
    VECTOR_EACH (crowd, crowds)
        vector_free(&crowd->actors);
    vector_free(crowds);
}

static bool join_crowd(crowd_list *crowds, struct map *by_likeness, uint64_t likeness,
                       struct actor *actor, const struct thread *thread)
{
    bool is_driving = thread == actor->driver && actor->role == ROLE_WORKER;
    uint64_t *index = map_slot(by_likeness, likeness + (is_driving ? 1 + actor->standing : 0));
    if (!index)
        return false;
    *index = *index ?: crowds->count + 1;
    struct crowd first = {.actor = actor, .thread = thread, .is_driving = is_driving};
    if (*index > crowds->count && !vector_push(crowds, first))
        return false;
    struct crowd *crowd = &crowds->items[*index - 1];
    crowd->threads++;
    return (crowd->actors.count && *vector_last(&crowd->actors) == actor) ||
           vector_push(&crowd->actors, actor);
}

static bool gather(const struct scene *scene, crowd_list *crowds)
{
    SCOPED(map) struct map by_likeness = {0};
    SCOPED(map) struct map likenesses = {0};
    for (size_t i = 0; i < scene->trace->processes.count; i++)
        VECTOR_EACH (thread, &scene->actors[i].threads) {
            if (!thread->closing.args)
                continue; // it ended during the watch
            uint64_t *likeness = map_slot(&likenesses, thread->stack);
            if (!likeness)
                return false;
            *likeness = *likeness ?: stack_likeness(scene->trace, thread->stack);
            if (!join_crowd(crowds, &by_likeness, *likeness, &scene->actors[i], thread))
                return false;
        }
    return true;
}

static int order_of(const struct crowd *crowd)
{
    return !crowd->is_driving ? STANDING_MOVING + 2 + (int)crowd->actor->role
                              : (int)crowd->actor->standing ?: STANDING_MOVING + 1;
}

static int by_interest(const void *left, const void *right)
{
    const struct crowd *a = left, *b = right;
    return COMPARE(order_of(a), order_of(b))
               ?: COMPARE(a->threads, b->threads) ?: COMPARE(a->thread->track, b->thread->track);
}

static const char *state_of(const struct thread *thread)
{
    static const char letters[] = "RSDTtZ";
    static const char *const words[] = {"running", "sleeping", "uninterruptible",
                                        "stopped", "stopped",  "zombie"};
    const char *state = fact_text(&thread->closing, "state");
    const char *letter = state && *state ? strchr(letters, *state) : NULL;
    return letter ? words[letter - letters] : state;
}

static void add_row(struct table *table, const struct scene *scene, const struct crowd *crowd)
{
    SCOPED(buffer) struct buffer ranks = {0};
    SCOPED(buffer) struct buffer pids = {0};
    SCOPED(buffer) struct buffer place = {0};
    SCOPED(vector) rank_list numbers = {0};
    const struct trace *trace = scene->trace;
    VECTOR_EACH (actor, &crowd->actors)
        table->failed |=
            !vector_push(&numbers, MAX(trace->processes.items[(*actor)->process].pid, 0));
    if (numbers.count)
        print_ranges(&pids, numbers.items, numbers.count);
    print_ranks_of(&ranks, &crowd->actors);
    const struct thread *thread = crowd->thread;
    TABLE_ADD(table, cell_text(buffer_string(&ranks)), cell_text(buffer_string(&pids)),
              cell_count(crowd->threads), cell_text(trace->tracks.items[thread->track].name),
              cell_bool(crowd->is_driving),
              cell_text(crowd->is_driving ? standings[crowd->actor->standing] : NULL),
              cell_text(state_of(thread)), cell_text(stack_location(trace, thread->stack, &place)),
              cell_text(fact_text(&thread->closing, "exception")),
              cell_table(stack_lines(trace, thread->stack)),
              cell_text(role_name(crowd->actor->role)));
}

struct error *stacks_table(const struct scene *scene, struct table **out)
{
    SCOPED(crowds) crowd_list crowds = {0};
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    if (!table || !gather(scene, &crowds))
        return error_no_memory();
    vector_sort(&crowds, by_interest);
    VECTOR_EACH (crowd, &crowds)
        add_row(table, scene, crowd);
    return table_finish(&table, out);
}
