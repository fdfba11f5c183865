#include <inttypes.h>

#include "analysis/analysis.h"
#include "analysis/rules/findings.h"
#include "analysis/samples/incident_tables.h"
#include "analysis/samples/tables.h"
#include "analysis/summary/highlights.h"
#include "analysis/summary/imported.h"
#include "base/bytes.h"
#include "trace/kept.h"

static const struct column columns[] = {
    {"duration_us", NULL}, {"events", NULL}, {"dropped", NULL},  {"complete", NULL},
    {"repairs", NULL},     {"note", NULL},   {"sources", NULL},  {"processes", NULL},
    {"devices", NULL},     {"idle", NULL},   {"cpu", NULL},      {"across_ranks", NULL},
    {"findings", NULL},    {"part", NULL},   {"start_us", NULL}, {"highlights", NULL},
    {"from_us", NULL},     {"to_us", NULL},  {"load", NULL},     {"incidents", NULL},
};

static const char *note_of(const struct trace *trace, struct buffer *note)
{
    buffer_text(note, trace->window.note);
    if (trace->lost)
        buffer_printf(note, "%s%" PRIu64 " events could not be stored: %s", note->size ? "; " : "",
                      trace->lost, trace->lost_reason);
    return buffer_string(note);
}

struct error *summary_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *summary = table_new(columns, COUNT_OF(columns));
    if (!summary)
        return error_no_memory();
    SCOPED(table) struct table *repairs = NULL;
    SCOPED(table) struct table *sources = NULL;
    SCOPED(table) struct table *processes = NULL;
    SCOPED(table) struct table *devices = NULL;
    SCOPED(table) struct table *idle = NULL;
    SCOPED(table) struct table *cpu = NULL;
    SCOPED(table) struct table *ranks = NULL;
    SCOPED(table) struct table *findings = NULL;
    SCOPED(table) struct table *highlights = NULL;
    SCOPED(table) struct table *load = NULL;
    SCOPED(table) struct table *incidents = NULL;
    int64_t duration;
    struct error *error = kept_time_of_trace(trace, &duration) ?: sources_table(trace, &sources);
    if (error || (error = repairs_table(trace, &repairs)) ||
        (error = processes_table(trace, &processes)) || (error = devices_table(trace, &devices)) ||
        (error = idle_table(trace, &idle)) || (error = cpu_table(trace, &cpu)) ||
        (error = ranks_table_from(processes, devices, &ranks)) ||
        (error = findings_table(trace, &findings)) ||
        (error = highlights_table(trace, &highlights)) || (error = load_table(trace, &load)) ||
        (error = incidents_table(trace, &incidents)))
        return error;

    SCOPED(buffer) struct buffer note = {0};
    TABLE_ADD(summary, cell_time(duration), cell_count(trace->events),
              cell_count(trace_dropped(trace)), cell_bool(trace->complete),
              cell_table(TAKE(repairs)), cell_text(note_of(trace, &note)),
              cell_table(TAKE(sources)), cell_table(TAKE(processes)), cell_table(TAKE(devices)),
              cell_table(TAKE(idle)), cell_table(TAKE(cpu)), cell_table(TAKE(ranks)),
              cell_table(TAKE(findings)), cell_text(trace->part),
              cell_time(trace->window.start - trace->origin), cell_table(TAKE(highlights)),
              cell_instant(trace, trace->window.start), cell_instant(trace, trace->window.end),
              cell_table(TAKE(load)), cell_table(TAKE(incidents)));
    return note.failed ? error_no_memory() : table_finish(&summary, out);
}
