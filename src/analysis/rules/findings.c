// Joins each rule's findings over the ranks, grades them and ranks them.
#include "analysis/rules/findings.h"

#include "analysis/cells.h"
#include "analysis/places.h"
#include "analysis/rules/inquiry.h"
#include "analysis/samples/coverage.h"
#include "analysis/samples/incident_tables.h"
#include "base/print.h"
#include "base/words.h"

#define LEAST_SHARE 0.02
#define CRITICAL_SHARE 0.4
#define SPIKE_WEIGHT 0.1 // a warning that is no matter of time ranks as this share would

static const struct column columns[] = {
    {"rule", NULL},     {"severity", NULL}, {"title", NULL},    {"lost_us", NULL},
    {"share", NULL},    {"steps", NULL},    {"rank", NULL},     {"pid", NULL},
    {"ranks", NULL},    {"location", NULL}, {"evidence", NULL}, {"advice", NULL},
    {"start_us", NULL}, {"end_us", NULL},   {"process", NULL},
};

/** One rule's findings on all the processes that share them. */
struct verdict {
    struct finding *lead;
    int64_t lost; // the mean, in a period
    double share;
    size_t processes;
    struct buffer ranks;
    double weight;
};

struct verdicts {
    VECTOR(struct verdict) list;
};

static void scoped_verdicts(struct verdicts *verdicts)
{
    VECTOR_EACH (verdict, &verdicts->list)
        buffer_free(&verdict->ranks);
    vector_free(&verdicts->list);
}

static double share_of(const struct finding *finding)
{
    return finding->lost > 0 ? (double)finding->lost / finding->subject->time : 0;
}

/** The finding that says most: the costliest, but for time spent waiting for other ranks. */
static struct finding *find_lead(const struct inquiry *inquiry, const struct rule *rule)
{
    struct finding *lead = NULL;
    double most = 0;
    VECTOR_EACH (finding, &inquiry->findings) {
        double weight = finding->lost == UNKNOWN ? (double)finding->severity
                                                 : (double)(finding->lost - finding->waiting) /
                                                       subject_periods(finding->subject);
        if (finding->rule == rule && (!lead || weight > most)) {
            lead = finding;
            most = weight;
        }
    }
    return lead;
}

/** Sums over findings, of which means are taken. */
struct sums {
    double lost, share;
    size_t count;
};

static void add_to(struct sums *sums, const struct finding *finding)
{
    sums->lost += (double)finding->lost / subject_periods(finding->subject);
    sums->share += share_of(finding);
    sums->count++;
}

static struct verdict join(const struct inquiry *inquiry, struct finding *lead)
{
    struct verdict verdict = {.lead = lead};
    SCOPED(vector) VECTOR(int32_t) ranks = {0};
    struct sums alike = {0}, job = {0};
    VECTOR_EACH (finding, &inquiry->findings) {
        if (finding->rule != lead->rule || (finding->lost == UNKNOWN) != (lead->lost == UNKNOWN))
            continue;
        if (finding->subject->communicates)
            add_to(&job, finding);
        if (share_of(finding) < share_of(lead) / 3 ||
            (lead->lost == UNKNOWN && finding->severity != lead->severity))
            continue;
        int32_t rank = inquiry->trace->processes.items[finding->subject->process].rank;
        verdict.ranks.failed |= rank >= 0 && !vector_push(&ranks, rank);
        add_to(&alike, finding);
    }
    // A fault of most of a job's ranks is averaged over all of them, so that such means add up.
    job.count = 0;
    for (size_t process = 0; process < inquiry->trace->processes.count; process++)
        job.count += inquiry->subjects[process].communicates;
    struct sums sums = lead->subject->communicates && alike.count > job.count / 2 ? job : alike;
    verdict.processes = alike.count;
    verdict.share = sums.share / sums.count;
    verdict.lost = sums.lost / sums.count;
    print_ranges(&verdict.ranks, ranks.items, ranks.count);
    return verdict;
}

static void grade(struct verdict *verdict)
{
    struct finding *lead = verdict->lead;
    if (lead->severity == SEVERITY_BY_SHARE)
        lead->severity = verdict->share >= CRITICAL_SHARE              ? SEVERITY_CRITICAL
                         : verdict->share >= lead->rule->warning_share ? SEVERITY_WARNING
                                                                       : SEVERITY_INFO;
    double period = (double)lead->subject->time / subject_periods(lead->subject);
    if (lead->lost != UNKNOWN)
        verdict->weight = verdict->lost;
    else if (lead->severity == SEVERITY_CRITICAL)
        verdict->weight = 2 * (double)TIME_LIMIT; // the whole run is lost
    else
        verdict->weight =
            lead->severity == SEVERITY_WARNING
                ? MAX(SPIKE_WEIGHT * period, (double)lead->doubted / subject_periods(lead->subject))
                : -1;
}

/** Without a whole step to go by, what a cut file lacks looks like idle time. */
static void doubt_if_cut(const struct trace *trace, struct finding *finding)
{
    if (trace->complete || finding->subject->steps || finding->lost == UNKNOWN)
        return;
    finding->severity = SEVERITY_INFO;
    SAY(finding, " The trace is cut short and has no whole step: missing events may be the cause.");
}

static int heaviest_first(const void *left, const void *right)
{
    const struct verdict *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->lead, b->lead);
}

static bool add_row(const struct trace *trace, struct verdict *verdict, struct table *table)
{
    static const char *const severities[] = {NULL, "info", "warning", "critical"};
    struct finding *lead = verdict->lead;
    const struct trace_process *process = &trace->processes.items[lead->subject->process];
    if (verdict->processes > 1)
        SAY(lead, " Found in %zu processes; these figures are of %s %d%s.", verdict->processes,
            process->rank == UNKNOWN ? "PID" : "rank",
            process->rank == UNKNOWN ? process->pid : process->rank,
            lead->lost == UNKNOWN ? "" : ", and the time lost is a mean");
    SCOPED(buffer) struct buffer place = {0};
    bool is_timed = lead->lost != UNKNOWN, has_place = span_length(lead->shown) > 0;
    TABLE_ADD(table, cell_text(lead->rule->name), cell_text(severities[lead->severity]),
              cell_text(lead->title), cell_if(is_timed, cell_time(verdict->lost)),
              cell_if(is_timed, figure_share(verdict->share)), cell_count(lead->subject->steps),
              cell_id(process->rank), cell_id(process->pid),
              cell_text(buffer_string(&verdict->ranks)),
              cell_text(place_in_full(&trace->symbols.items[lead->line], &place)),
              cell_text(buffer_string(&lead->evidence)), cell_text(lead->advice),
              cell_if(has_place, cell_time(lead->shown.start - trace->origin)),
              cell_if(has_place, cell_time(lead->shown.end - trace->origin)),
              cell_id(lead->subject->process));
    return !place.failed && !lead->evidence.failed && !verdict->ranks.failed;
}

static bool is_worth_showing(const struct verdict *verdict)
{
    // One stall in a long run is a small share, and still worth its line.
    const struct finding *lead = verdict->lead;
    return lead->lost == UNKNOWN || verdict->share >= LEAST_SHARE ||
           lead->excess > lead->subject->time / subject_periods(lead->subject);
}

struct error *findings_of_rule(const struct trace *trace, const char *only, struct table **out)
{
    // The rules need every call and kernel, and would take what a store lacks for idle time.
    if (trace_is_history(trace))
        return incident_findings_table(trace, only, out);
    SCOPED(inquiry) struct inquiry inquiry = {.trace = trace};
    struct error *error = inquiry_run(&inquiry);
    if (error)
        return error;
    SCOPED(verdicts) struct verdicts verdicts = {0};
    if (!vector_reserve(&verdicts.list, inquiry.findings.count))
        return error_no_memory();
    for (const struct rule *const *rule = rules; *rule; rule++) {
        struct finding *lead = find_lead(&inquiry, *rule);
        if (!lead || (only && strcmp(only, (*rule)->name) != 0))
            continue;
        struct verdict *verdict = &verdicts.list.items[verdicts.list.count++];
        *verdict = join(&inquiry, lead);
        if (!only && !is_worth_showing(verdict)) {
            buffer_free(&verdict->ranks);
            verdicts.list.count--;
            continue;
        }
        if ((*rule)->explain && (error = (*rule)->explain(trace, lead)))
            return error;
        doubt_if_cut(trace, lead);
        grade(verdict);
    }
    vector_sort(&verdicts.list, heaviest_first);

    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (verdict, &verdicts.list)
        if (!add_row(trace, verdict, table))
            return error_no_memory();
    return table_finish(&table, out);
}

struct error *findings_table(const struct trace *trace, struct table **out)
{
    return findings_of_rule(trace, NULL, out);
}

const char *findings_rule_named(const char *name)
{
    for (const struct rule *const *rule = rules; *rule; rule++)
        if (strcmp((*rule)->name, name) == 0 ||
            ((*rule)->aliases && is_listed(name, strlen(name), (*rule)->aliases)))
            return (*rule)->name;
    return strcmp(name, "hang") == 0 ? "hang" : NULL; // of a store's incidents
}

void findings_list_rules(struct buffer *out)
{
    for (const struct rule *const *rule = rules; *rule; rule++) {
        buffer_printf(out, "%s%s", rule == rules ? "" : ", ", (*rule)->name);
        if ((*rule)->aliases)
            buffer_printf(out, " (%s)", (*rule)->aliases);
    }
}
