// All ranks leave a collective together, so the one that waits least in it is the one that came
// last. Waits are compared, not arrivals, which needs no agreement between the hosts' clocks.
#include "analysis/rules/growth.h"

#define LEAST_SHARE 0.05

struct ranks {
    VECTOR(const struct subject *) list; // by their waits, least first
};

static int by_wait(const void *left, const void *right)
{
    const struct subject *const *a = left, *const *b = right;
    return COMPARE((*a)->collective_wait.median, (*b)->collective_wait.median);
}

/** False unless the processes that communicate are distinct ranks that ran at one time. */
static bool list_ranks(struct inquiry *inquiry, struct ranks *ranks)
{
    SCOPED(map) struct map seen = {0};
    struct span shared = {-TIME_LIMIT, TIME_LIMIT};
    for (uint32_t process = 0; process < inquiry->trace->processes.count; process++) {
        const struct subject *subject = &inquiry->subjects[process];
        int32_t rank = inquiry->trace->processes.items[process].rank;
        if (!subject->communicates)
            continue;
        if (rank != UNKNOWN && map_find(&seen, rank))
            return false;
        inquiry->failed |= !map_put(&seen, rank, 1) || !vector_push(&ranks->list, subject);
        shared = (struct span){MAX(shared.start, subject->extent.start),
                               MIN(shared.end, subject->extent.end)};
    }
    vector_sort(&ranks->list, by_wait);
    // Hosts' clocks may be a second apart.
    return ranks->list.count > 1 && span_length(shared) > -1000000000;
}

static int64_t lost_per_period(const struct inquiry *inquiry, const struct subject *subject,
                               const struct rule *rule)
{
    VECTOR_EACH (finding, &inquiry->findings)
        if (finding->subject == subject && finding->rule == rule)
            return MAX(finding->lost, 0) / subject_periods(subject);
    return 0;
}

/**
 * Lateness is one loss, however it shows: as the others' waiting, and as whatever the late rank
 * loses beyond what its peer does. Takes it off those findings, and returns any that gave half.
 */
static const struct finding *take_over(struct inquiry *inquiry, const struct subject *late,
                                       const struct subject *peer, int64_t lateness,
                                       int64_t *unblamed)
{
    const struct finding *cause = NULL;
    int64_t left = lateness, most = lateness / 2;
    *unblamed = late->time;
    VECTOR_EACH (finding, &inquiry->findings) {
        if (finding->subject != late || finding->lost <= 0)
            continue;
        int64_t periods = subject_periods(late);
        int64_t excess = finding->lost / periods - lost_per_period(inquiry, peer, finding->rule);
        int64_t taken = finding->rule == &slow_step_rule ? 0 : MAX(0, MIN(excess, left));
        finding->lost -= taken * periods;
        *unblamed -= finding->lost;
        left -= taken;
        cause = taken > most ? finding : cause;
        most = MAX(most, taken);
    }
    VECTOR_EACH (finding, &inquiry->findings) {
        if (finding->subject == late || finding->rule != &exposed_communication_rule)
            continue;
        int64_t waited = finding->subject->collective_wait.median - late->collective_wait.median;
        int64_t periods = subject_periods(finding->subject);
        finding->lost -= MIN(finding->lost / periods, MIN(waited, lateness)) * periods;
        SAY(finding, " Waiting for the late rank is not counted here.");
    }
    return cause;
}

static void compare(struct inquiry *inquiry)
{
    SCOPED(vector) struct ranks ranks = {0};
    if (!list_ranks(inquiry, &ranks))
        return;
    const struct subject *late = ranks.list.items[0],
                         *peer = ranks.list.items[(ranks.list.count + 1) / 2];
    int64_t periods = subject_periods(late), period = late->time / periods;
    int64_t lateness = MIN(period, peer->collective_wait.median - late->collective_wait.median);
    if (lateness <= LEAST_SHARE * period || peer->collective_wait.low <= late->collective_wait.high)
        return;
    int64_t unblamed;
    const struct finding *cause = take_over(inquiry, late, peer, lateness, &unblamed);
    const char *cause_title = cause ? cause->title : NULL,
               *cause_advice = cause ? cause->advice : NULL;

    struct finding *finding = finding_add(inquiry, &late_rank_rule, late->process,
                                          MAX(0, MIN(lateness * periods, unblamed)));
    finding->title = "A late rank keeps the others waiting";
    const struct trace_process *process = &inquiry->trace->processes.items[late->process];
    SAY(finding, "%s %d waits %s in collectives, where the others wait %s for it.",
        process->rank == UNKNOWN ? "PID" : "Rank",
        process->rank == UNKNOWN ? process->pid : process->rank, TIME(late->collective_wait.median),
        TIME(peer->collective_wait.median));
    if (late->steps == 1)
        SAY(finding, " The trace has one step, so this may be chance.");
    finding->baseline = peer;
    finding->step = late->typical_step;
    finding->baseline_step = peer->typical_step;
    if (late->computing - peer->computing > lateness / 2) {
        SAY(finding, " Its kernels take %s, against %s.", TIME(late->computing),
            TIME(peer->computing));
        finding->advice = "Balance the work between ranks. If they have the same work, check this "
                          "GPU's clocks, temperature and power limit.";
    } else if (cause_title) {
        SAY(finding, " On it above all: %s.", cause_title);
        finding->advice = cause_advice;
    } else {
        finding->advice =
            "Give this rank no more to do than the others: move its extra work, such as "
            "logging, off the step. If the code is the same, check its host's load.";
    }
}

static struct error *explain(const struct trace *trace, struct finding *finding)
{
    struct diff_cause cause;
    return explain_growth(trace, finding, &cause);
}

const struct rule late_rank_rule = {
    .name = "late_rank",
    .warning_share = 0.1,
    .compare = compare,
    .explain = explain,
};
