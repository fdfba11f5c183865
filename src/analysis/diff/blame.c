// Work is blamed for its own growth; a wait only for what the growth of work does not explain.
#include <math.h>

#include "analysis/diff/ledger.h"
#include "analysis/places.h"
#include "trace/kinds.h"

#define LEAST_CAUSE 0.01 // of the baseline's duration
#define LEAST_SOLE_SHARE (1.0 / 3)
#define LEAST_CALLERS_SHARE (2.0 / 3)

/** How the work of a lane grew, all entries together. */
struct lane_work {
    double host, helpers, gpu;
    double communication;
    // Apart, since a rank that waits longer for its loader waits less for its peers.
    double longer_waits, shorter_waits;
};

static void add_up_work(const struct ledger *ledger, struct lane_work *work)
{
    VECTOR_EACH (part, &ledger->lanes) {
        uint8_t kind = ledger->entries.items[part->entry].kind;
        if (kind == EVENT_C_CALL)
            continue; // its caller has its time
        work[part->lane].host += part->growth[SPENT_ON_HOST];
        work[part->lane].gpu += part->growth[SPENT_ON_GPU];
        work[part->lane].helpers += part->growth[SPENT_HELPING];
        double waiting = part->growth[SPENT_WAITING_FOR_OTHERS];
        if (kind == EVENT_KERNEL)
            work[part->lane].communication += waiting;
        else if (waiting > 0)
            work[part->lane].longer_waits += waiting;
        else
            work[part->lane].shorter_waits += waiting;
    }
}

/** What is left of a change once another of the same sign has explained its part. */
static double unexplained(double change, double explanation)
{
    return change > 0 ? fmax(0, change - fmax(0, explanation))
                      : fmin(0, change - fmin(0, explanation));
}

/** The part of a change that had an effect. */
static double within(double change, double effect)
{
    return change - unexplained(change, effect);
}

/** The part of a helper's change that its rank felt. */
static double waited_for(double change, const struct lane_work *work)
{
    return within(change, change > 0 ? work->longer_waits : work->shorter_waits);
}

static void blame_lanes(struct ledger *ledger, const struct lane_work *work, double slowdown)
{
    double most = 0, least = 0;
    for (size_t i = 0; i < ledger->lane_count; i++) {
        double host = work[i].host + waited_for(work[i].helpers, &work[i]);
        most = fmax(most, fmax(host, work[i].gpu));
        least = fmin(least, fmin(host, work[i].gpu));
    }
    VECTOR_EACH (part, &ledger->lanes) {
        const double *growth = part->growth;
        double gpu = work[part->lane].gpu + work[part->lane].communication;
        double others = growth[SPENT_WAITING_FOR_OTHERS];
        double waiting = within(unexplained(growth[SPENT_WAITING_FOR_GPU], gpu) +
                                    unexplained(others, others > 0 ? most : least),
                                slowdown);
        double blamed = growth[SPENT_ON_HOST] + growth[SPENT_ON_GPU] +
                        waited_for(growth[SPENT_HELPING], &work[part->lane]) +
                        unexplained(growth[SPENT_CALLING_GPU], gpu) + waiting;
        struct entry *entry = &ledger->entries.items[part->entry];
        entry->waiting +=
            (growth[SPENT_WAITING_FOR_GPU] + others + growth[SPENT_IDLE]) / ledger->lane_count;
        if (fabs(blamed) > fabs(entry->blamed)) {
            entry->blamed = blamed;
            entry->lane = part->lane;
        }
    }
}

static void choose_parts(struct ledger *ledger)
{
    VECTOR_EACH (part, &ledger->parts) {
        struct entry *entry = &ledger->entries.items[part->entry];
        double own_growth = entry->self[COMPARISON] - entry->self[BASELINE];
        if (!part->symbol)
            continue;
        if (!part->is_builtin && (!entry->place || part->growth > entry->place_growth)) {
            entry->place = part->symbol;
            entry->place_growth = part->growth;
        }
        if (part->is_builtin && part->growth > fmax(entry->builtin_growth, own_growth / 2)) {
            entry->builtin = part->symbol;
            entry->builtin_growth = part->growth;
        }
    }
}

static bool is_better_caller(const struct entry *a, const struct entry *b)
{
    return a->seen[BASELINE] != b->seen[BASELINE] ? !a->seen[BASELINE] : a->depth > b->depth;
}

struct entry *ledger_added_call(struct ledger *ledger, double slowdown)
{
    const struct symbol *symbols = ledger->scopes[COMPARISON]->trace->symbols.items;
    double baseline = (double)scope_totals(ledger->scopes[BASELINE]).duration;
    struct entry *best = NULL;
    VECTOR_EACH (entry, &ledger->entries) {
        bool is_users =
            entry->kind == EVENT_RANGE ||
            (entry->kind == EVENT_PYTHON && is_users_code(&symbols[entry->symbol[COMPARISON]]));
        // A main loop is called in the first step alone, but runs through the others too.
        bool ran_anyway = !entry->count[BASELINE] && entry->total[BASELINE] > baseline / 2;
        if (is_users && !ran_anyway && entry->count[COMPARISON] > 0 &&
            entry->count[COMPARISON] >= 2 * entry->count[BASELINE] &&
            entry->total[COMPARISON] - entry->total[BASELINE] >= LEAST_CALLERS_SHARE * slowdown &&
            fabs(entry->waiting) < slowdown / 2 && (!best || is_better_caller(entry, best)))
            best = entry;
    }
    return best;
}

/** A kernel that only takes the place of others is no cause. */
static bool may_be_cause(const struct entry *entry, const struct lane_work *work)
{
    const struct lane_work *lane = &work[entry->lane];
    bool is_gpu_work = KIND_BIT(entry->kind) & GPU_WORK_KINDS && entry->waiting == 0;
    return entry->kind != EVENT_C_CALL && entry->seen[COMPARISON] &&
           !(is_gpu_work && lane->gpu <= 0);
}

static const struct entry *find_cause(struct ledger *ledger, const struct lane_work *work,
                                      double baseline, double slowdown)
{
    struct entry *best = NULL;
    VECTOR_EACH (entry, &ledger->entries)
        if (may_be_cause(entry, work) && entry->blamed > (best ? best->blamed : 0))
            best = entry;
    double least = LEAST_CAUSE * baseline;
    if (slowdown > least && (!best || best->blamed < LEAST_SOLE_SHARE * slowdown)) {
        // Growth that is spread thin, as by an evaluation, is blamed on the call that brought it.
        struct entry *call = ledger_added_call(ledger, slowdown);
        if (call) {
            call->blamed = call->total[COMPARISON] - call->total[BASELINE];
            call->builtin = 0;
            return call;
        }
    }
    return best && best->blamed >= least && best->blamed > -slowdown ? best : NULL;
}

struct error *ledger_blame(struct ledger *ledger, const struct entry **cause)
{
    SCOPED(memory) struct lane_work *work = calloc(ledger->lane_count, sizeof(*work));
    if (!work)
        return error_no_memory();
    double baseline = scope_totals(ledger->scopes[BASELINE]).duration;
    double slowdown = scope_totals(ledger->scopes[COMPARISON]).duration - baseline;
    add_up_work(ledger, work);
    blame_lanes(ledger, work, slowdown);
    choose_parts(ledger);
    *cause = find_cause(ledger, work, baseline, slowdown);
    return NULL;
}
