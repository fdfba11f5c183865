#include "analysis/rules/costs.h"

#include "base/intern.h"

#define LISTED 3
#define LONGEST_NAME 100
#define LEAST_PERCENT 5 // of the first

struct cost {
    int64_t time;
    uint32_t call; // one of those with its symbol
};

struct costs {
    VECTOR(struct cost) list;
    struct interner names; // numbers the list from 1
};

static void scoped_costs(struct costs *costs)
{
    vector_free(&costs->list);
    interner_free(&costs->names);
}

/** Without its kind, and without the number by which torch.profiler tells a class's instances. */
static int plain_name(const struct evidence *evidence, const struct call *call, const char **name)
{
    *name = evidence_name(evidence, call->symbol);
    if (call->kind != EVENT_MODULE)
        return MIN(strlen(*name), LONGEST_NAME);
    const char *after_kind = strstr(*name, ": ");
    *name = after_kind ? after_kind + 2 : *name;
    const char *number = strrchr(*name, '_');
    bool is_numbered = number && number[1] && !number[1 + strspn(number + 1, "0123456789")];
    return MIN(is_numbered ? (size_t)(number - *name) : strlen(*name), LONGEST_NAME);
}

static bool add_cost(struct costs *costs, const struct evidence *evidence, struct cost cost)
{
    const struct call *call = &evidence->activity->calls.tree.items[cost.call];
    const char *name;
    int size = plain_name(evidence, call, &name);
    bool is_new; // functions of one name are different functions
    uint32_t number = call->kind == EVENT_MODULE
                          ? intern(&costs->names, name, size, &is_new)
                          : intern(&costs->names, &call->symbol, sizeof(call->symbol), &is_new);
    if (!number || is_new)
        return number && vector_push(&costs->list, cost);
    int64_t *sum = &costs->list.items[number - 1].time;
    *sum = time_add(*sum, cost.time);
    return true;
}

static int costliest_first(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->call, b->call);
}

/** Fills `times`, by call, and returns their sum. */
static int64_t own_times(const struct evidence *evidence, bool *imports, int64_t *times)
{
    const struct calls *calls = &evidence->activity->calls;
    int64_t total = 0;
    VECTOR_EACH (work, &evidence->activity->work) {
        int64_t *time = &times[work->launch.origin.python];
        *time = time_add(*time, work->has_launch ? work->end - work->start : 0);
    }
    for (size_t id = 0; id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        imports[id] = id && (imports[call->parent] ||
                             is_import(&evidence->trace->symbols.items[call->symbol]));
        if (!evidence->has_gpu && !imports[id])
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
    SCOPED(memory) bool *imports = calloc(calls->tree.count, sizeof(*imports));
    evidence->failed |= !times || !imports;
    if (!times || !imports)
        return NULL;
    int64_t total = own_times(evidence, imports, times);
    SCOPED(costs) struct costs costs = {0};
    for (size_t id = calls->tree.count - 1; id; id--) {
        if (times[id] > 0 && counts(evidence, &tree[id]))
            evidence->failed |= !add_cost(&costs, evidence, (struct cost){times[id], id});
        else
            times[tree[id].parent] = time_add(times[tree[id].parent], times[id]);
    }
    vector_sort(&costs.list, costliest_first);
    if (!costs.list.count || percent(costs.list.items[0].time, total) < LEAST_PERCENT)
        return NULL;

    struct finding *finding = finding_add(inquiry, rule, evidence->process, UNKNOWN);
    finding->severity = SEVERITY_INFO;
    const struct call *first = &tree[costs.list.items[0].call];
    finding->line = first->kind == EVENT_PYTHON ? first->symbol : first->users_site;
    SAY(finding, "Of %s:",
        evidence->has_gpu ? "the GPU time that the trace shows being launched"
                          : "the main thread's time");
    for (size_t i = 0; i < MIN(costs.list.count, LISTED); i++) {
        const struct cost *cost = &costs.list.items[i];
        const char *name;
        int size = plain_name(evidence, &tree[cost->call], &name);
        if (percent(cost->time, total) >= 1)
            SAY(finding, "%s %.*s %.0f%%", i ? "," : "", size, name, percent(cost->time, total));
    }
    SAY(finding, ".");
    return finding;
}
