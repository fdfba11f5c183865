// A row for each XID, and a ruling for each incident.
#include <inttypes.h>

#include "base/print.h"
#include "base/words.h"
#include "diagnose/xid/victims.h"

#define MOST_AFTERMATH_TOLD 6

static const struct column columns[] = {
    {"kind", "Kind"},   {"code", "Code"},       {"host", "Host"},       {"pci", "PCI"},
    {"count", "Count"}, {"fault", "Fault"},     {"role", "Role"},       {"current", "Current"},
    {"pid", "PID"},     {"process", "Process"}, {"ranks", "Ranks hit"}, {"meaning", "Meaning"},
    {"action", NULL},   {"first", NULL},        {"last", NULL},         {"uuid", NULL},
    {"message", NULL},  {"file", NULL},
};

static const char *const fault_names[] = {"either", "application", "hardware"};
static const char *const fault_sentences[] = {"The application or the hardware may be at fault",
                                              "The application is most likely at fault",
                                              "The hardware or its firmware is at fault"};

struct hearing {
    struct diagnosis *diagnosis;
    struct victim_index index;
    struct interner blamed; // "HOST PID"
    bool failed;
};

static void scoped_hearing(struct hearing *hearing)
{
    scoped_victim_index(&hearing->index);
    interner_free(&hearing->blamed);
}

static struct phrase name_of(const struct xid *xid)
{
    struct phrase name;
    snprintf(name.text, sizeof(name.text), "%s %" PRId64, xid->is_switch ? "SXid" : "Xid",
             xid->code);
    return name;
}

static void print_ranks(const struct trace *trace, const process_list *victims, struct buffer *out)
{
    SCOPED(vector) VECTOR(int32_t) ranks = {0};
    SCOPED(map) struct map seen = {0};
    VECTOR_EACH (victim, victims) {
        int32_t rank = trace->processes.items[*victim].rank;
        if (rank >= 0 && !map_find(&seen, rank))
            out->failed |= !map_put(&seen, rank, 1) || !vector_push(&ranks, rank);
    }
    if (ranks.count)
        print_ranges(out, ranks.items, ranks.count);
}

static void add_row(struct hearing *hearing, const struct xid *xid)
{
    SCOPED(vector) process_list victims = {0};
    SCOPED(buffer) struct buffer ranks = {0};
    victims_find(&hearing->index, xid, &victims);
    print_ranks(hearing->diagnosis->trace, &victims, &ranks);
    TABLE_ADD(hearing->diagnosis->xids, cell_text(xid->is_switch ? "sxid" : "xid"),
              cell_id(xid->code), cell_text(xid->host), cell_text(xid->pci.text),
              cell_count(xid->count), cell_text(fault_names[xid->is.fault]),
              cell_text(xid->is_aftermath ? "aftermath" : "cause"), cell_bool(xid->is_current),
              cell_id(fact_integer(xid->witness, "pid")),
              cell_text(fact_text(xid->witness, "name")), cell_text(buffer_string(&ranks)),
              cell_text(xid->is.meaning), cell_text(xid->is.action),
              cell_text(fact_text(xid->fact, "first")), cell_text(fact_text(xid->fact, "last")),
              cell_text(fact_text(xid->fact, "uuid")), cell_text(fact_text(xid->fact, "message")),
              cell_text(xid->file));
    hearing->failed |= ranks.failed;
}

static void print_title(const struct xid *cause, struct buffer *out)
{
    buffer_printf(out, "%s%s on %s%s%s%s%s%s: %s", cause->is_current ? "" : "An earlier ",
                  name_of(cause).text, cause->is_switch ? "NVSwitch" : "GPU",
                  *cause->pci.text ? " " : "", cause->pci.text, *cause->host ? " of " : "",
                  cause->host, cause->is_current ? "" : " no longer counts", cause->is.meaning);
}

static void print_occurrences(const struct xid *xid, struct buffer *out)
{
    const char *first = fact_text(xid->fact, "first"), *last = fact_text(xid->fact, "last");
    buffer_text(out, xid->origin == ORIGIN_NVML ? "Reported by NVML " : "Logged ");
    if (xid->count > 1)
        print_grouped(out, xid->count);
    buffer_text(out, xid->count > 1 ? " times" : "once");
    if (first && last && strcmp(first, last) != 0)
        buffer_printf(out, ", from %s to %s", first, last);
    else if (first)
        buffer_printf(out, ", at %s", first);
    const char *message = fact_text(xid->fact, "message");
    if (message)
        buffer_printf(out, ": \"%.*s\"", (int)strlen(message) - ends_with(message, "."), message);
    buffer_text(out, ". ");
}

static void print_process(const struct xid *xid, struct buffer *out)
{
    const char *name = fact_text(xid->witness, "name");
    bool is_caller = xid->is.traits & XID_NAMES_CALLER;
    buffer_printf(out, " %s PID %" PRId64, is_caller ? "It names" : "It hit",
                  fact_integer(xid->witness, "pid"));
    if (name)
        buffer_printf(out, " (%s)", name);
    buffer_text(out, is_caller ? ", which only called the driver."
                     : fact_integer(xid->witness, "running") == 0 ? ", which has ended."
                                                                  : ".");
}

static void print_evidence(const struct xid *cause, const struct xid *end, const char *ranks,
                           struct buffer *out)
{
    print_occurrences(cause, out);
    buffer_printf(out, "%s.", fault_sentences[cause->is.fault]);
    if (cause->witness)
        print_process(cause, out);
    if (*ranks)
        buffer_printf(out, " Ranks hit: %s.", ranks);
    for (const struct xid *xid = cause + 1; xid < end && xid <= cause + MOST_AFTERMATH_TOLD;
         xid++) {
        buffer_printf(out, "%s %s", xid == cause + 1 ? " Its aftermath:" : ",", name_of(xid).text);
        if (strcmp(xid->pci.text, cause->pci.text) != 0)
            buffer_printf(out, " on %s", xid->pci.text);
    }
    if (end - cause > 1)
        buffer_text(out, end - cause - 1 > MOST_AFTERMATH_TOLD ? " and more." : ".");
    if (fact_integer(cause->fact, "recovered") > 0)
        buffer_text(out, " The GPU was reset, or the driver loaded again, afterwards.");
}

/** False if the process was blamed before. */
static bool mark_blamed(struct hearing *hearing, const char *host, int64_t pid)
{
    char key[512];
    bool added = false;
    snprintf(key, sizeof(key), "%s %" PRId64, host ?: "", pid);
    hearing->failed |= !intern(&hearing->blamed, key, strlen(key), &added);
    return added;
}

static void blame(struct hearing *hearing, const struct xid *cause, const process_list *victims)
{
    struct diagnosis *diagnosis = hearing->diagnosis;
    VECTOR_EACH (victim, victims)
        if (mark_blamed(hearing, cause->host, diagnosis->trace->processes.items[*victim].pid))
            diagnosis_blame(diagnosis, (struct culprit){.process = *victim,
                                                        .rank = UNKNOWN,
                                                        .cause = "xid",
                                                        .lost = UNKNOWN});
}

/** The incident is the XIDs from `cause` up to `end`. */
static void rule_on(struct hearing *hearing, const struct xid *cause, const struct xid *end)
{
    SCOPED(vector) process_list victims = {0};
    const struct xid *gravest = cause;
    for (const struct xid *xid = cause; xid < end; xid++) {
        victims_find(&hearing->index, xid, &victims);
        gravest = xid->is.remedy > gravest->is.remedy ? xid : gravest;
    }
    // The fault of another program does not make the examined job's GPUs faulty.
    bool is_anothers = cause->origin == ORIGIN_KERNEL && cause->gravity == REMEDY_RESTART &&
                       fact_integer(cause->witness, "running") > 0 && !victims.count &&
                       victim_index_has_host(&hearing->index, cause->host);
    bool is_fault = cause->is_current && cause->gravity > REMEDY_WATCH && !is_anothers;
    SCOPED(buffer) struct buffer title = {0};
    SCOPED(buffer) struct buffer ranks = {0};
    SCOPED(buffer) struct buffer evidence = {0};
    print_title(cause, &title);
    print_ranks(hearing->diagnosis->trace, &victims, &ranks);
    print_evidence(cause, end, buffer_string(&ranks), &evidence);
    diagnosis_rule(hearing->diagnosis,
                   (struct ruling){
                       .rule = "xid",
                       .outcome = is_fault ? OUTCOME_GPU_FAULT : OUTCOME_HEALTHY,
                       .is_warning = cause->is_current && !is_fault,
                       .title = buffer_string(&title),
                       .process = victims.count ? victims.items[0] : cause->fact->process,
                       .rank = UNKNOWN,
                       .lost = UNKNOWN,
                       .evidence = buffer_string(&evidence),
                       .advice = cause->is_current ? gravest->is.action : NULL,
                   });
    if (is_fault)
        blame(hearing, cause, &victims);
    hearing->failed |= title.failed || ranks.failed || evidence.failed;
}

struct error *xid_judge(struct diagnosis *diagnosis)
{
    SCOPED(vector) xid_list xids = {0};
    diagnosis->xids = table_new(columns, COUNT_OF(columns));
    struct error *error = diagnosis->xids ? incidents_find(diagnosis, &xids) : error_no_memory();
    if (error || !xids.count)
        return error;
    SCOPED(hearing) struct hearing hearing = {.diagnosis = diagnosis};
    victim_index_fill(diagnosis, &hearing.index);
    for (size_t row = 0; row < diagnosis->culprits->rows.count; row++)
        mark_blamed(&hearing, table_cell(diagnosis->culprits, row, "host").text,
                    table_cell(diagnosis->culprits, row, "pid").integer);
    const struct xid *cause = xids.items;
    VECTOR_EACH (xid, &xids) {
        add_row(&hearing, xid);
        if (xid == vector_last(&xids) || !xid[1].is_aftermath) {
            rule_on(&hearing, cause, xid + 1);
            cause = xid + 1;
        }
    }
    return hearing.failed || hearing.index.failed ? error_no_memory() : NULL;
}
