// All ranks leave a collective together, so the one that waits least in it is the one that came
// last. Waits are compared, not arrivals, which needs no agreement between the hosts' clocks.
#include <inttypes.h>

#include "analysis/comm/series.h"
#include "analysis/rules/cohorts.h"
#include "analysis/rules/growth.h"

#define LEAST_SHARE 0.05

static int by_wait(const void *left, const void *right)
{
    const struct subject *const *a = left, *const *b = right;
    return COMPARE((*a)->collective_wait.median, (*b)->collective_wait.median);
}

static bool is_member(const struct cohort *cohort, const struct subject *subject)
{
    VECTOR_EACH (member, &cohort->list)
        if (*member == subject)
            return true;
    return false;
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
static const struct finding *take_over(struct inquiry *inquiry, const struct cohort *cohort,
                                       const struct subject *late, const struct subject *peer,
                                       int64_t lateness, int64_t *unblamed)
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
        if (finding->subject == late || finding->rule != &exposed_communication_rule ||
            !is_member(cohort, finding->subject))
            continue;
        int64_t waited = finding->subject->collective_wait.median - late->collective_wait.median;
        int64_t periods = subject_periods(finding->subject);
        int64_t exposed = finding->lost / periods, taken = MIN(exposed, MIN(waited, lateness));
        finding->lost -= taken * periods;
        SAY(finding,
            " That includes waiting for the late rank: of %s exposed%s, %s is that wait, and only "
            "%s counts here.",
            TIME(exposed), finding->subject->steps ? " a step" : "", TIME(taken),
            TIME(exposed - taken));
    }
    return cause;
}

/** What the matched collectives say of the rank; all zeros if there are none. */
static struct comm_conduct conduct_of(struct inquiry *inquiry, const struct subject *subject)
{
    SCOPED(memory) struct comm_conduct *all = comm_conduct_of(&inquiry->comm);
    inquiry->failed |= !all;
    return all ? all[subject->process] : (struct comm_conduct){0};
}

static void compare_cohort(struct inquiry *inquiry, struct cohort *cohort)
{
    vector_sort(&cohort->list, by_wait);
    const struct subject *late = cohort->list.items[0],
                         *peer = cohort->list.items[(cohort->list.count + 1) / 2];
    int64_t periods = subject_periods(late), period = late->time / periods;
    int64_t lateness = MIN(period, peer->collective_wait.median - late->collective_wait.median);
    if (lateness <= LEAST_SHARE * period || peer->collective_wait.low <= late->collective_wait.high)
        return;
    // A rank may also spend less time in collectives because its own are smaller or faster.
    struct comm_conduct conduct = conduct_of(inquiry, late);
    if (conduct.matched > conduct.calls / 2 && conduct.kept_waiting / periods < lateness / 4)
        return;
    int64_t unblamed;
    const struct finding *cause = take_over(inquiry, cohort, late, peer, lateness, &unblamed);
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
    if (conduct.last)
        SAY(finding, " It came last to %" PRId64 " of its %" PRId64 " collectives.", conduct.last,
            conduct.calls);
    if (finding->lost < lateness * periods)
        SAY(finding, " Of the %s between them, its other findings already count %s.",
            TIME(lateness), TIME(lateness - finding->lost / periods));
    if (late->steps == 1)
        SAY(finding, " The trace has one step, so this may be chance.");
    finding->shown = late->steps ? late->typical_span : peer->longest_wait;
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

static void compare(struct inquiry *inquiry)
{
    const char *obstacle = cohorts_visit(inquiry, compare_cohort);
    if (!obstacle)
        return;
    uint32_t process = 0;
    while (!inquiry->subjects[process].communicates)
        process++;
    struct finding *finding = finding_add(inquiry, &late_rank_rule, process, UNKNOWN);
    finding->severity = SEVERITY_INFO;
    finding->title = "The ranks could not be compared";
    SAY(finding, "%s", obstacle);
    finding->advice = "Analyze the files of one run of one job, from hosts whose clocks are set.";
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
