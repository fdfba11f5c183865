#include "analysis/diff/diff.h"

#include <math.h>

#include "analysis/cells.h"
#include "analysis/diff/ledger.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"
#include "analysis/rounding.h"
#include "trace/kinds.h"
#include "trace/times.h"

static const struct column columns[] = {
    {"name", NULL},
    {"kind", NULL},
    {"baseline_us", NULL},
    {"comparison_us", NULL},
    {"delta_us", NULL},
    {"baseline_count", NULL},
    {"comparison_count", NULL},
    {"delta_count", NULL},
    {"baseline_share", NULL},
    {"comparison_share", NULL},
    {"delta_share", NULL},
    {"baseline_count_share", NULL},
    {"comparison_count_share", NULL},
    {"delta_count_share", NULL},
    {"baseline_self_us", NULL},
    {"comparison_self_us", NULL},
    {"delta_self_us", NULL},
    {"blamed_us", NULL},
    {"root_cause", NULL},
    {"waits", NULL},
    {"rank", NULL},
    {"location", NULL},
    {"short_name", NULL},
};

static struct cell mean_count(double count)
{
    count = round(count * 1000) / 1000;
    return count == round(count) ? cell_count(count) : cell_real(count);
}

static bool entry_waits(const struct entry *entry)
{
    return fabs(entry->waiting) > fabs(entry->self[COMPARISON] - entry->self[BASELINE]) / 2;
}

static int32_t rank_of(const struct ledger *ledger, const struct entry *entry)
{
    const struct scope *scope = ledger->scopes[COMPARISON];
    bool is_known = scope->lanes.count == 1 || (ledger->lane_count > 1 && entry->blamed != 0);
    return is_known ? scope->lanes.items[entry->lane].rank : UNKNOWN;
}

/** What shares are taken of, on one side. */
struct wholes {
    double duration, gpu;
    double counts[EVENT_KIND_COUNT];
};

static void add_row(struct table *table, const struct ledger *ledger, const struct entry *entry,
                    const struct wholes *wholes, bool is_cause)
{
    double time[2], count[2]; // shares; not finite where there is no whole
    int64_t total[2], self[2];
    for (int side = BASELINE; side <= COMPARISON; side++) {
        bool on_gpu = KIND_BIT(entry->kind) & GPU_WORK_KINDS;
        time[side] = entry->total[side] / (on_gpu ? wholes[side].gpu : wholes[side].duration);
        count[side] = entry->count[side] / wholes[side].counts[entry->kind];
        total[side] = time_rounded(entry->total[side]);
        self[side] = time_rounded(entry->self[side]);
    }
    enum side side = entry->seen[COMPARISON] ? COMPARISON : BASELINE;
    const struct symbol *symbols = ledger->scopes[side]->trace->symbols.items;
    const struct symbol *symbol = &symbols[entry->symbol[side]];
    SCOPED(buffer) struct buffer scratch = {0};
    SCOPED(buffer) struct buffer short_name = {0};
    TABLE_ADD(table, cell_text(*symbol->name ? symbol->name : event_kind_names[entry->kind]),
              cell_text(event_kind_names[entry->kind]), cell_time(total[0]), cell_time(total[1]),
              cell_time(total[1] - total[0]), mean_count(entry->count[0]),
              mean_count(entry->count[1]), mean_count(entry->count[1] - entry->count[0]),
              figure_share(time[0]), figure_share(time[1]), figure_share(time[1] - time[0]),
              figure_share(count[0]), figure_share(count[1]), figure_share(count[1] - count[0]),
              cell_time(self[0]), cell_time(self[1]), cell_time(self[1] - self[0]),
              cell_time(time_rounded(entry->blamed)), cell_bool(is_cause),
              cell_bool(entry_waits(entry)), cell_id(rank_of(ledger, entry)),
              cell_text(place_in_full(entry->place ? &symbols[entry->place] : symbol, &scratch)),
              cell_text(entry->kind == EVENT_KERNEL ? kernel_short_name(symbol->name, &short_name)
                                                    : NULL));
}

static int most_blamed_first(const void *left, const void *right, void *cause)
{
    const struct entry *a = *(const struct entry *const *)left;
    const struct entry *b = *(const struct entry *const *)right;
    if (a == cause || b == cause)
        return (b == cause) - (a == cause);
    int order = COMPARE(llabs(time_rounded(b->blamed)), llabs(time_rounded(a->blamed)));
    if (!order)
        order = COMPARE(llabs(time_rounded(b->total[1] - b->total[0])),
                        llabs(time_rounded(a->total[1] - a->total[0])));
    if (!order)
        order = COMPARE(b->depth, a->depth);
    return order ? order : COMPARE(a, b);
}

static struct error *make_rows(const struct ledger *ledger, const struct entry *cause,
                               struct table **out)
{
    SCOPED(vector) VECTOR(const struct entry *) order = {0};
    struct wholes wholes[2] = {0};
    for (int side = BASELINE; side <= COMPARISON; side++) {
        wholes[side].duration = scope_totals(ledger->scopes[side]).duration;
        wholes[side].gpu = ledger->gpu[side] + ledger->communication[side];
        VECTOR_EACH (entry, &ledger->entries)
            wholes[side].counts[entry->kind] += entry->count[side];
    }
    VECTOR_EACH (entry, &ledger->entries)
        if (!vector_push(&order, entry))
            return error_no_memory();
    if (order.count)
        qsort_r(order.items, order.count, sizeof(void *), most_blamed_first, (void *)cause);
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (entry, &order)
        add_row(table, ledger, *entry, wholes, cause && *entry == cause);
    return table_finish(&table, out);
}

static struct diff_cause describe_cause(const struct ledger *ledger, const struct entry *entry)
{
    return (struct diff_cause){.found = true,
                               .waits = entry_waits(entry),
                               .kind = entry->kind,
                               .symbol = entry->symbol[COMPARISON],
                               .builtin = entry->builtin,
                               .place = entry->place,
                               .rank = rank_of(ledger, entry),
                               .growth = time_rounded(entry->blamed),
                               .baseline = time_rounded(entry->total[BASELINE]),
                               .comparison = time_rounded(entry->total[COMPARISON]),
                               .baseline_count = entry->count[BASELINE],
                               .comparison_count = entry->count[COMPARISON]};
}

static struct error *compare(struct diff_side baseline, struct diff_side comparison,
                             bool wants_rows, struct diff *diff)
{
    SCOPED(scope) struct scope before = {0};
    SCOPED(scope) struct scope after = {0};
    SCOPED(ledger) struct ledger ledger = {.scopes = {&before, &after}};
    const struct entry *cause;
    struct error *error = scopes_to_compare(baseline, comparison, &before, &after);
    if (error || (error = ledger_fill(&ledger)) || (error = ledger_blame(&ledger, &cause)))
        return error;
    diff->baseline = scope_totals(&before);
    diff->comparison = scope_totals(&after);
    diff->baseline.gpu = time_rounded(ledger.gpu[BASELINE]);
    diff->comparison.gpu = time_rounded(ledger.gpu[COMPARISON]);
    if (cause)
        diff->cause = describe_cause(&ledger, cause);
    int64_t slowdown = diff->comparison.duration - diff->baseline.duration;
    const struct entry *added = cause && slowdown > 0 ? ledger_added_call(&ledger, slowdown) : NULL;
    if (added) {
        diff->cause.added.symbol = added->symbol[COMPARISON];
        diff->cause.added.growth = time_rounded(added->total[COMPARISON] - added->total[BASELINE]);
        diff->cause.added.baseline_count = added->count[BASELINE];
        diff->cause.added.comparison_count = added->count[COMPARISON];
    }
    return wants_rows ? make_rows(&ledger, cause, &diff->rows) : NULL;
}

struct error *diff_compare(struct diff_side baseline, struct diff_side comparison,
                           struct diff *diff)
{
    return compare(baseline, comparison, true, diff);
}

struct error *diff_root_cause(struct diff_side baseline, struct diff_side comparison,
                              struct diff_cause *cause)
{
    struct diff diff = {0};
    struct error *error = compare(baseline, comparison, false, &diff);
    *cause = diff.cause;
    return error;
}
