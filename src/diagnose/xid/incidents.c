#include "diagnose/xid/incidents.h"

#include "base/clock.h"
#include "host/kernel_log/tally.h"

#define INCIDENT_LINES 500  // stands for INCIDENT_SPAN in a log without times
#define MOST_CANDIDATES 256 // for an XID's cause
#define MOST_COUNT (INT64_C(1) << 40)
#define UNSEEN_PROCESS_LIFE (600 * SECOND) // after its fault, if we cannot see whether it runs
#define WARNING_LIFE DAY

static struct xid xid_of(const struct diagnosis *diagnosis, const struct fact *fact, int64_t line)
{
    const char *origin = fact_text(fact, "origin") ?: "";
    struct xid xid = {
        .fact = fact,
        .host = diagnosis_host_of(diagnosis, fact->process),
        .file = fact_text(fact, "file") ?: "",
        .origin = strcmp(origin, "nvml") == 0     ? ORIGIN_NVML
                  : strcmp(origin, "kernel") == 0 ? ORIGIN_KERNEL
                                                  : ORIGIN_FILE,
        .is_switch = strcmp(fact_text(fact, "kind") ?: "", "sxid") == 0,
        .code = fact_integer(fact, "code"),
        .count = MIN(MAX(fact_integer(fact, "count"), 1), MOST_COUNT),
        .first = {fact_integer(fact, "first_line"), fact_integer(fact, "first_us")},
        .last = {fact_integer(fact, "last_line"), fact_integer(fact, "last_us")},
        .witness = fact_integer(fact, "pid") > 0 ? fact : NULL,
    };
    if ((xid.is_fresh = xid.origin == ORIGIN_NVML))
        xid.first = xid.last = (struct xid_moment){line, UNKNOWN};
    pci_slot_parse(fact_text(fact, "pci"), &xid.pci);
    xid.is = xid_meaning_of(xid.is_switch, xid.code, fact_integer(fact, "fatal"),
                            fact_text(fact, "message") ?: "");
    return xid;
}

static int compare_identities(const struct xid *a, const struct xid *b)
{
    return strcmp(a->host, b->host)
               ?: strcmp(a->pci.text, b->pci.text)
                      ?: COMPARE(a->is_switch, b->is_switch) ?: COMPARE(a->code, b->code);
}

/** Among equals, NVML's come first, and then the kernel's latest. */
static int by_identity(const void *left, const void *right)
{
    const struct xid *a = left, *b = right;
    return compare_identities(a, b)
               ?: COMPARE(b->is_fresh, a->is_fresh)
                      ?: COMPARE(a->origin, b->origin)
                             ?: a->is_fresh ? COMPARE(a->fact, b->fact)
                                            : COMPARE(b->fact->time, a->fact->time);
}

/** An event comes both from NVML and from the log, and again in each examination of its host. */
static void merge_repeats(xid_list *xids)
{
    vector_sort(xids, by_identity);
    size_t kept = 0;
    VECTOR_EACH (xid, xids) {
        struct xid *known = kept ? &xids->items[kept - 1] : NULL;
        if (!known || compare_identities(known, xid) != 0 ||
            (known->origin != ORIGIN_NVML && xid->origin == ORIGIN_FILE)) {
            xids->items[kept++] = *xid;
        } else if (xid->origin == ORIGIN_NVML) {
            known->count = MIN(known->count + xid->count, MOST_COUNT);
            known->last = xid->last;
        } else if (known->origin == ORIGIN_NVML) {
            xid->count = MAX(xid->count, known->count);
            xid->is_fresh = true;
            *known = *xid;
        }
    }
    xids->count = kept;
}

static int compare_logs(const struct xid *a, const struct xid *b)
{
    return strcmp(a->host, b->host) ?: COMPARE(a->origin, b->origin) ?: strcmp(a->file, b->file);
}

/** Within a log, the codes that follow come after all that they may follow. */
static int by_log_and_line(const void *left, const void *right)
{
    const struct xid *a = left, *b = right;
    return compare_logs(a, b)
               ?: COMPARE(a->is.traits & XID_FOLLOWS, b->is.traits & XID_FOLLOWS)
                      ?: COMPARE(a->first.line, b->first.line) ?: COMPARE(a->fact, b->fact);
}

static bool is_soon_after(struct xid_moment later, struct xid_moment earlier)
{
    if (earlier.line < 0 || later.line <= earlier.line)
        return false;
    return later.microseconds < 0 || earlier.microseconds < 0
               ? later.line - earlier.line <= INCIDENT_LINES
               : llabs(later.microseconds - earlier.microseconds) <= INCIDENT_SPAN;
}

static bool may_cause(const struct xid *cause, const struct xid *xid)
{
    bool follows = xid->is.traits & XID_FOLLOWS;
    bool is_grave = cause->is.remedy >= REMEDY_RESET;
    if (strcmp(cause->pci.text, xid->pci.text) == 0) {
        if (!is_grave && cause->is.remedy < xid->is.remedy &&
            !(follows && cause->is.fault == xid->is.fault))
            return false;
    } else if (!is_grave || (cause->code == xid->code && cause->is_switch == xid->is_switch) ||
               !(xid->is.traits & (XID_FOLLOWS | XID_ON_LINK))) {
        return false;
    }
    return is_soon_after(xid->first, cause->first) || is_soon_after(xid->first, cause->last) ||
           (follows &&
            (is_soon_after(xid->last, cause->first) || is_soon_after(xid->last, cause->last)));
}

/** The earliest among the XIDs from `start` that may have caused it, on its own device if any. */
static struct xid *find_cause(struct xid *start, struct xid *xid)
{
    struct xid *elsewhere = NULL;
    for (struct xid *cause = start; cause < xid && cause - start < MOST_CANDIDATES; cause++) {
        if (!may_cause(cause, xid))
            continue;
        if (strcmp(cause->pci.text, xid->pci.text) == 0)
            return cause;
        elsewhere = elsewhere ?: cause;
    }
    return elsewhere;
}

static void link_causes(xid_list *xids)
{
    vector_sort(xids, by_log_and_line);
    struct xid *start = xids->items;
    VECTOR_EACH (xid, xids) {
        start = compare_logs(start, xid) == 0 ? start : xid;
        struct xid *cause = find_cause(start, xid);
        xid->is_aftermath = cause;
        xid->cause = cause ? cause->cause : (size_t)(xid - xids->items);
        // Xid 13 often names no process, and the Xid 43 after it does.
        if (cause && !cause->witness && cause->is.remedy == REMEDY_RESTART &&
            strcmp(cause->pci.text, xid->pci.text) == 0)
            cause->witness = xid->witness;
    }
}

static bool is_current(const struct xid *xid)
{
    if (xid->origin != ORIGIN_KERNEL || xid->is_fresh)
        return true;
    if (fact_integer(xid->fact, "recovered") > 0)
        return false;
    int64_t age = fact_integer(xid->fact, "age_ns");
    if (xid->is.remedy >= REMEDY_RESET)
        return true;
    if (xid->is.remedy == REMEDY_WATCH && !(xid->is.traits & XID_FOLLOWS))
        return age < WARNING_LIFE;
    int64_t running = fact_integer(xid->witness, "running");
    return running == UNKNOWN ? age < UNSEEN_PROCESS_LIFE : running > 0;
}

/** An incident is as current and as grave as the worst of its XIDs. */
static void weigh_incidents(xid_list *xids)
{
    VECTOR_EACH (xid, xids) {
        struct xid *cause = &xids->items[xid->cause];
        bool counts = !xid->is_aftermath || xid->is.remedy > REMEDY_WATCH;
        cause->is_current |= counts && is_current(xid);
        cause->gravity = MAX(cause->gravity, xid->is.remedy);
    }
    VECTOR_EACH (xid, xids) {
        xid->is_current = xids->items[xid->cause].is_current;
        xid->gravity = xids->items[xid->cause].gravity;
    }
}

static int by_incident(const void *left, const void *right)
{
    const struct xid *a = left, *b = right;
    return COMPARE(b->is_current, a->is_current)
               ?: COMPARE(MIN(b->gravity, REMEDY_RESET), MIN(a->gravity, REMEDY_RESET))
                      ?: COMPARE(a->cause, b->cause)
                             ?: COMPARE(a->is_aftermath, b->is_aftermath)
                                    ?: COMPARE(a->first.line, b->first.line)
                                           ?: COMPARE(a->fact, b->fact);
}

struct error *incidents_find(const struct diagnosis *diagnosis, xid_list *out)
{
    struct fact_range facts = facts_of_kind(&diagnosis->facts, "xid");
    VECTOR_EACH (fact, &facts)
        if (!vector_push(out, xid_of(diagnosis, fact, fact - facts.items)))
            return error_no_memory();
    merge_repeats(out);
    link_causes(out);
    weigh_incidents(out);
    vector_sort(out, by_incident);
    return NULL;
}
