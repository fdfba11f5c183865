#include "analysis/rules/costs.h"

#define LISTED 3

struct cost {
    int64_t time;
    uint32_t call; // one of those with its symbol
};

struct costs {
    VECTOR(struct cost) list;
    struct map number_by_symbol;
};

static void scoped_costs(struct costs *costs)
{
    vector_free(&costs->list);
    map_free(&costs->number_by_symbol);
}

static bool add_cost(struct costs *costs, uint32_t symbol, struct cost cost)
{
    uint64_t *number = map_slot(&costs->number_by_symbol, symbol);
    if (!number || (!*number && !vector_push(&costs->list, (struct cost){0, cost.call})))
        return false;
    if (!*number)
        *number = costs->list.count;
    int64_t *sum = &costs->list.items[*number - 1].time;
    *sum = time_add(*sum, cost.time);
    return true;
}

static int costliest_first(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->call, b->call);
}

/** Fills `times`, by call, and returns their sum. */
static int64_t own_times(const struct evidence *evidence, int64_t *times)
{
    const struct calls *calls = &evidence->activity->calls;
    int64_t total = 0;
    VECTOR_EACH (work, &evidence->activity->work) {
        int64_t *time = &times[work->launch.origin.python];
        *time = time_add(*time, work->end - work->start);
    }
    for (size_t id = 0; id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        if (!evidence->has_gpu)
            times[id] = call->track == evidence->main_track && KIND_BIT(call->kind) & PYTHON_KINDS
                            ? call->self
                            : 0;
        total = time_add(total, times[id]);
    }
    return total;
}

struct finding *list_costliest(struct inquiry *inquiry, struct evidence *evidence,
                               const struct rule *rule,
                               bool (*counts)(const struct evidence *, const struct call *))
{
    const struct calls *calls = &evidence->activity->calls;
    const struct call *tree = calls->tree.items;
    SCOPED(memory) int64_t *times = calloc(calls->tree.count, sizeof(*times));
    evidence->failed |= !times;
    if (!times)
        return NULL;
    int64_t total = own_times(evidence, times);
    SCOPED(costs) struct costs costs = {0};
    for (size_t id = calls->tree.count - 1; id; id--) {
        if (times[id] > 0 && counts(evidence, &tree[id]))
            evidence->failed |= !add_cost(&costs, tree[id].symbol, (struct cost){times[id], id});
        else
            times[tree[id].parent] = time_add(times[tree[id].parent], times[id]);
    }
    if (!costs.list.count)
        return NULL;
    vector_sort(&costs.list, costliest_first);

    struct finding *finding = finding_add(inquiry, rule, evidence->process, UNKNOWN);
    finding->severity = SEVERITY_INFO;
    const struct call *first = &tree[costs.list.items[0].call];
    finding->line = first->kind == EVENT_PYTHON ? first->symbol : first->users_site;
    SAY(finding, "Of %s time:", evidence->has_gpu ? "the GPU's" : "the main thread's");
    for (size_t i = 0; i < MIN(costs.list.count, LISTED); i++) {
        const struct cost *cost = &costs.list.items[i];
        const char *name = evidence_name(evidence, tree[cost->call].symbol);
        const char *after_kind = strstr(name, ": ");
        SAY(finding, "%s %.80s %.0f%% (%s)", i ? "," : "", after_kind ? after_kind + 2 : name,
            percent(cost->time, total), TIME(cost->time));
    }
    SAY(finding, ".");
    return finding;
}
