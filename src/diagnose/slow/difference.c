#include "diagnose/slow/difference.h"

#include "analysis/diff/ledger.h"
#include "analysis/rules/rule.h"

#define NO_HELPERS INT32_MIN // a rank that no other process has
#define MOST 0.5             // of the excess
#define MUCH (1.0 / 3)

struct comparison {
    const struct trace *trace;
    struct scope scopes[2];
    struct ledger ledger;
    double excess;
};

static void scoped_comparison(struct comparison *comparison)
{
    scoped_ledger(&comparison->ledger);
    scoped_scope(&comparison->scopes[BASELINE]);
    scoped_scope(&comparison->scopes[COMPARISON]);
}

static bool fill_scope(const struct trace *trace, struct side_of_difference side,
                       struct scope *scope)
{
    *scope = (struct scope){.trace = trace, .by_steps = true};
    if (!vector_push(&scope->lanes,
                     (struct lane){.rank = NO_HELPERS, .leader = side.runner->process}))
        return false;
    int64_t before = 0;
    for (size_t i = 0; i < side.runner->periods.count; i++) {
        struct span span = side.runner->periods.items[i].span;
        if (side.wanted && !side.wanted[i])
            continue;
        if (!vector_push(&scope->lanes.items->stretches,
                         (struct stretch){span.start, span.end, before}))
            return false;
        before += span_length(span);
    }
    return true;
}

static struct phrase time_of(double time)
{
    return phrase_of_time(counter_round(time));
}

#define MEAN(time) (time_of(time).text)

static double growth_of(const struct entry *entry)
{
    return entry->total[COMPARISON] - entry->total[BASELINE];
}

static bool is_more_frequent(const struct entry *entry)
{
    return entry->count[COMPARISON] > 0 && entry->count[COMPARISON] >= 2 * entry->count[BASELINE];
}

/** The ledger blames a wait only if the periods grew, and a late rank's are as long as its peer's.
 */
static const struct entry *longest_wait(const struct comparison *comparison)
{
    const struct entry *best = NULL;
    double most = MOST * comparison->excess;
    VECTOR_EACH (entry, &comparison->ledger.entries) {
        double growth = entry->self[COMPARISON] - entry->self[BASELINE];
        if (entry->kind == EVENT_PYTHON && growth > most) {
            best = entry;
            most = growth;
        }
    }
    return best;
}

static void say_calls(struct difference *out, const struct entry *entry)
{
    double calls = entry->count[COMPARISON];
    SAY(out, " takes %s in %g call%s, against %s in %g.", MEAN(entry->total[COMPARISON]),
        round(calls * 100) / 100, calls == 1 ? "" : "s", MEAN(entry->total[BASELINE]),
        round(entry->count[BASELINE] * 100) / 100);
}

static void blame_entry(const struct trace *trace, const struct entry *entry,
                        struct difference *out)
{
    const struct symbol *symbols = trace->symbols.items;
    uint32_t symbol = entry->symbol[COMPARISON];
    out->cause = "function";
    out->advice = "Do that work less often, off the step, or evenly on all ranks.";
    out->place = entry->place ?: *symbols[symbol].file ? symbol : 0;
    out->is_new_work = is_more_frequent(entry);
    out->ratio = entry->self[COMPARISON] / fmax(entry->self[BASELINE], 1);
    SCOPED(buffer) struct buffer summary = {0};
    buffer_printf(&summary, "it spends the time in %s", symbols[out->place ?: symbol].name);
    out->summary = phrase_of(buffer_string(&summary));
    SAY(out, " %s", phrase_of(symbols[symbol].name).text);
    if (entry->builtin)
        SAY(out, ", mostly in %s,", phrase_of(symbols[entry->builtin].name).text);
    if (entry->seen[BASELINE])
        say_calls(out, entry);
    else
        SAY(out, " takes %s, and does not run otherwise.", MEAN(entry->total[COMPARISON]));
}

static void blame_function(struct comparison *comparison, const struct entry *cause,
                           struct difference *out)
{
    const struct entry *added = ledger_added_call(&comparison->ledger, comparison->excess);
    if (!cause || cause->blamed < MUCH * comparison->excess)
        cause = added ?: longest_wait(comparison);
    if (!cause)
        return;
    blame_entry(comparison->trace, cause, out);
    out->is_new_work |= added != NULL;
    if (added && added != cause)
        SAY(out, " In all, %s adds %s.",
            phrase_of(comparison->trace->symbols.items[added->symbol[COMPARISON]].name).text,
            MEAN(growth_of(added)));
}

static bool blame_kernels(const struct comparison *comparison, struct difference *out)
{
    const struct ledger *ledger = &comparison->ledger;
    if (ledger->gpu[COMPARISON] - ledger->gpu[BASELINE] < MOST * comparison->excess)
        return false;
    const struct entry *worst = NULL;
    VECTOR_EACH (entry, &ledger->entries)
        if (KIND_BIT(entry->kind) & GPU_WORK_KINDS && entry->waiting == 0 &&
            entry->seen[COMPARISON] && (!worst || growth_of(entry) > growth_of(worst)))
            worst = entry;
    out->cause = "kernels";
    out->is_computation = true;
    out->summary = phrase_of("its kernels take longer");
    out->advice =
        "If the inputs are larger, balance them. If they are the same, test this GPU with "
        "dcgmi diag, and see that no other process uses it.";
    out->ratio = ledger->gpu[COMPARISON] / fmax(ledger->gpu[BASELINE], 1);
    SAY(out, " Its GPU works for %s, against %s.", MEAN(ledger->gpu[COMPARISON]),
        MEAN(ledger->gpu[BASELINE]));
    if (!worst)
        return true;
    out->place = worst->place;
    out->is_new_work = is_more_frequent(worst);
    SAY(out, " Above all, %s", KERNEL(comparison->trace, worst->symbol[COMPARISON]));
    say_calls(out, worst);
    return true;
}

static const struct {
    enum role role;
    const char *cause, *summary, *subject, *advice;
} routines[] = {
    {ROLE_GC, "gc", "it collects garbage", "Python's garbage collection",
     "Call gc.freeze() after start-up, or gc.disable() and then gc.collect() at the same step on "
     "all "
     "ranks."},
    {ROLE_COMPILE, "function", "it compiles again", "Compiling",
     "Run with TORCH_LOGS=recompiles to see which guard fails; pad the shapes, or mark them "
     "dynamic."},
    {ROLE_CHECKPOINT, "function", "it saves a checkpoint", "Saving",
     "Save less often, or in the background with torch.distributed.checkpoint.async_save."},
    {ROLE_INPUT, "loader", "it waits for its data loader", "Loading data",
     "Check this process's storage and the size of its samples, and raise num_workers."},
};

struct routine_times {
    double mean[COUNT_OF(routines)];
    uint32_t lines[COUNT_OF(routines)]; // of the longest
};

static struct error *time_routines(const struct scope *scope, struct routine_times *out)
{
    const struct lane *lane = scope->lanes.items;
    SCOPED(evidence) struct evidence evidence = {.trace = scope->trace, .process = lane->leader};
    struct error *error = evidence_gather(&evidence);
    for (size_t i = 0; !error && i < COUNT_OF(routines); i++) {
        int64_t longest = 0;
        VECTOR_EACH (episode, &evidence.episodes[routines[i].role].list) {
            int64_t time = lane_overlap(lane, episode->span.start, episode->span.end);
            out->mean[i] += (double)time / (double)lane->stretches.count;
            if (time > longest)
                out->lines[i] = blamed_line(&evidence, episode->origin);
            longest = MAX(longest, time);
        }
    }
    return error;
}

static struct error *blame_routine(const struct comparison *comparison, struct difference *out)
{
    struct routine_times usual = {0}, slow = {0};
    struct error *error = time_routines(&comparison->scopes[BASELINE], &usual)
                              ?: time_routines(&comparison->scopes[COMPARISON], &slow);
    for (size_t i = 0; !error && !out->role && i < COUNT_OF(routines); i++) {
        if (slow.mean[i] - usual.mean[i] < MOST * comparison->excess)
            continue;
        out->role = routines[i].role;
        out->cause = routines[i].cause;
        out->summary = phrase_of(routines[i].summary);
        out->advice = routines[i].advice;
        out->place = out->place ?: slow.lines[i];
        out->ratio = slow.mean[i] / fmax(usual.mean[i], 1);
        out->is_new_work |= out->role != ROLE_INPUT && usual.mean[i] < slow.mean[i] / 10;
        out->evidence.size = out->role == ROLE_INPUT ? out->evidence.size : 0;
        SAY(out, " %s takes %s, against %s.", routines[i].subject, MEAN(slow.mean[i]),
            MEAN(usual.mean[i]));
    }
    return error;
}

struct error *difference_find(const struct trace *trace, struct side_of_difference usual,
                              struct side_of_difference slow, int64_t excess,
                              struct difference *out)
{
    SCOPED(comparison) struct comparison comparison = {.trace = trace, .excess = (double)excess};
    struct scope *scopes = comparison.scopes;
    if (!fill_scope(trace, usual, &scopes[BASELINE]) ||
        !fill_scope(trace, slow, &scopes[COMPARISON]))
        return error_no_memory();
    comparison.ledger = (struct ledger){.scopes = {&scopes[BASELINE], &scopes[COMPARISON]}};
    const struct entry *cause = NULL;
    struct error *error =
        ledger_fill(&comparison.ledger) ?: ledger_blame(&comparison.ledger, &cause);
    if (error)
        return error;
    out->cause = "unknown";
    out->advice = "Compare them in a timeline, or with 'gputap diff', on evidence saved with -o.";
    if (blame_kernels(&comparison, out))
        return NULL;
    double operators = 0;
    VECTOR_EACH (entry, &comparison.ledger.entries) {
        if (!(KIND_BIT(entry->kind) & GPU_WORK_KINDS))
            out->added_calls += entry->count[COMPARISON] - entry->count[BASELINE];
        if (entry->kind == EVENT_OPERATOR)
            operators += entry->self[COMPARISON] - entry->self[BASELINE];
    }
    out->is_computation = operators >= MUCH * comparison.excess;
    blame_function(&comparison, cause, out);
    return blame_routine(&comparison, out);
}
