#include "analysis/samples/incident_tables.h"

#include "analysis/cells.h"
#include "analysis/history/incidents.h"
#include "analysis/samples/tables.h"
#include "analysis/shell_word.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/print.h"
#include "trace/part.h"
#include "trace/store/layout.h"
#include "trace/wall_time.h"

static const struct column incident_columns[] = {
    {"id", NULL},        {"time_us", NULL},
    {NULL, "Time"},      {"end_us", NULL},
    {"kind", "Kind"},    {"pid", "PID"},
    {"rank", "Rank"},    {"baseline_step_us", "Usual step"},
    {"step_us", "Step"}, {"title", "What happened"},
    {"location", "At"},  {"failure", "Failure"},
    {"folder", NULL},    {"command", "Command"},
};

static const struct column finding_columns[] = {
    {"rule", NULL},     {"severity", NULL}, {"title", NULL},    {"lost_us", NULL},
    {"share", NULL},    {"steps", NULL},    {"rank", NULL},     {"pid", NULL},
    {"ranks", NULL},    {"location", NULL}, {"evidence", NULL}, {"advice", NULL},
    {"start_us", NULL}, {"end_us", NULL},   {"process", NULL},  {"incident", NULL},
    {"time_us", NULL},
};

struct incident {
    const struct trace *trace;
    const char *id;
    json_t *json;
    int64_t start, end;
    int64_t process; // UNKNOWN if the trace has only others that it concerns
    struct buffer folder, command;
};

static void scoped_incident(struct incident *incident)
{
    json_decref(incident->json);
    buffer_free(&incident->folder);
    buffer_free(&incident->command);
}

static struct cell time_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    int64_t microseconds = json_integer_value(value);
    bool is_exact = json_is_integer(value) && microseconds >= 0 && microseconds < TIME_LIMIT / 1000;
    return cell_if(json_is_number(value),
                   cell_time(is_exact ? microseconds * 1000
                                      : time_rounded(1000 * MAX(json_number_value(value), 0))));
}

static struct cell id_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return cell_if(json_is_integer(value), cell_id(json_integer_value(value)));
}

static bool is_hang(const struct incident *incident)
{
    return strcmp(json_text_or_empty(incident->json, "kind"), "hang") == 0;
}

/** Also finds its process. */
static bool concerns_trace(struct incident *incident)
{
    const struct trace *trace = incident->trace;
    if (incident->start > trace->window.end || incident->end < trace->window.start)
        return false;
    const json_t *pids = json_object_get(incident->json, "pids");
    bool concerns = !trace->cut;
    VECTOR_EACH (process, &trace->processes) {
        if (process_began(trace, process) > incident->end)
            continue;
        if (process->pid == id_in(incident->json, "pid").integer)
            incident->process = process - trace->processes.items;
        for (size_t i = 0; i < json_array_size(pids); i++)
            concerns |= process->pid == json_integer_value(json_array_get(pids, i));
    }
    return concerns || incident->process != UNKNOWN;
}

static void print_path(struct buffer *out, const char *folder, const char *name)
{
    SCOPED(buffer) struct buffer path = {0};
    buffer_printf(&path, "%s%s%s", folder, *name ? "/" : "", name);
    const char *text = buffer_string(&path);
    print_shell_word(out, text, strlen(text));
}

static void write_command(struct incident *incident)
{
    const char *store = incident->trace->store;
    buffer_printf(&incident->folder, "%s%s" STORE_INCIDENTS "/%s", store,
                  *store && store[strlen(store) - 1] == '/' ? "" : "/", incident->id);
    const char *folder = buffer_string(&incident->folder);
    struct buffer *out = &incident->command;
    if (incident_has_file(store, incident->id, "evidence.tap")) {
        buffer_text(out, "gputap diagnose --evidence");
        print_path(out, folder, "evidence.tap");
    } else if (incident_has_file(store, incident->id, "slow.tap")) {
        bool has_normal = incident_has_file(store, incident->id, "normal.tap");
        buffer_text(out, has_normal ? "gputap diff" : "gputap report");
        print_path(out, folder, has_normal ? "" : "slow.tap");
    } else {
        buffer_text(out, "gputap report");
        print_path(out, store, "");
        buffer_text(out, " --from '");
        print_wall_time(out, incident->start);
        buffer_text(out, "' --to '");
        print_wall_time(out, time_add(incident->end, SECOND));
        buffer_text(out, "'");
    }
}

typedef void row_adder(struct incident *incident, const char *rule, struct table *table);

/** An incident whose description cannot be read is known by its name, and says why. */
static struct error *load(struct incident *incident)
{
    SCOPED(error)
    struct error *error = incident_read(incident->trace->store, incident->id, &incident->json);
    if (error && error->code == ERROR_NOT_FOUND)
        return NULL;
    if (error)
        incident->json =
            json_pack("{ss ss ss? sI sI}", "kind", strstr(incident->id, "hang") ? "hang" : "slow",
                      "title", "its description cannot be read", "failure", error->message,
                      "time_us", 1000 * strtoll(incident->id, NULL, 10), "pid",
                      strtoll(strrchr(incident->id, '-') + 1, NULL, 10));
    incident->start = time_in(incident->json, "time_us").integer;
    incident->end = MAX(incident->start, time_in(incident->json, "end_us").integer);
    return incident->json ? NULL : TAKE(error);
}

static struct error *add_each(const struct trace *trace, row_adder *add, const char *rule,
                              struct table *table)
{
    incident_list listed = {0};
    struct error *error = trace->store ? incidents_refresh(trace->store, &listed) : NULL;
    for (size_t i = listed.count; !error && i-- > 0;) {
        SCOPED(incident)
        struct incident incident = {.trace = trace, .id = listed.items[i].id, .process = UNKNOWN};
        if ((error = load(&incident)) || !incident.json || !concerns_trace(&incident))
            continue;
        write_command(&incident);
        add(&incident, rule, table);
    }
    incidents_free(&listed);
    return error;
}

static void add_incident(struct incident *incident, const char *rule, struct table *table)
{
    (void)rule;
    const json_t *json = incident->json;
    SCOPED(buffer) struct buffer clock = {0};
    TABLE_ADD(table, cell_text(incident->id), cell_time(incident->start),
              cell_clock(incident->trace, incident->start, &clock), time_in(json, "end_us"),
              cell_text(json_text_or_empty(json, "kind")), id_in(json, "pid"), id_in(json, "rank"),
              time_in(json, "baseline_step_us"), time_in(json, "step_us"),
              cell_text(json_text_or_empty(json, "title")),
              cell_text(json_text_or_empty(json, "location")),
              cell_text(json_text_or_empty(json, "failure")),
              cell_text(buffer_string(&incident->folder)),
              cell_text(buffer_string(&incident->command)));
}

struct error *incidents_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(incident_columns, COUNT_OF(incident_columns));
    return add_each(trace, add_incident, NULL, table) ?: table_finish(&table, out);
}

/** The columns from start_us on. */
#define INCIDENT_CELLS(incident)                                                                   \
    cell_time((incident)->start - (incident)->trace->origin),                                      \
        cell_time((incident)->end - (incident)->trace->origin), cell_id((incident)->process),      \
        cell_text((incident)->id), cell_time((incident)->start)

static void add_own_finding(struct incident *incident, const char *rule, struct table *table)
{
    const json_t *json = incident->json;
    struct cell usual = time_in(json, "baseline_step_us"), step = time_in(json, "step_us");
    bool is_timed = !is_hang(incident) && usual.integer && step.integer > usual.integer;
    SCOPED(buffer) struct buffer evidence = {0};
    SCOPED(buffer) struct buffer ranks = {0};
    buffer_text(&evidence, "It began at ");
    print_wall_time(&evidence, incident->start);
    buffer_printf(&evidence, " in PID %lld.", (long long)id_in(json, "pid").integer);
    if (is_timed) {
        buffer_text(&evidence, " A step took ");
        print_duration(&evidence, step.integer);
        buffer_text(&evidence, " instead of ");
        print_duration(&evidence, usual.integer);
        buffer_text(&evidence, ".");
    }
    if (*json_text_or_empty(json, "failure"))
        buffer_printf(&evidence, " Evidence is missing: %s.", json_text_or_empty(json, "failure"));
    if (id_in(json, "rank").type != CELL_NULL)
        print_integer(&ranks, id_in(json, "rank").integer);
    TABLE_ADD(
        table, cell_text(rule), cell_text(is_hang(incident) ? "critical" : "warning"),
        cell_text(*json_text_or_empty(json, "title") ? json_text_or_empty(json, "title") : rule),
        cell_if(is_timed, cell_time(step.integer - usual.integer)),
        cell_if(is_timed, cell_share(step.integer - usual.integer, step.integer)),
        cell_count(is_timed), id_in(json, "rank"), id_in(json, "pid"),
        cell_text(buffer_string(&ranks)), cell_text(json_text_or_empty(json, "location")),
        cell_text(buffer_string(&evidence)), cell_text(buffer_string(&incident->command)),
        INCIDENT_CELLS(incident));
}

static void add_captured_finding(struct incident *incident, const json_t *row, struct table *table)
{
    SCOPED(buffer) struct buffer evidence = {0};
    buffer_text(&evidence, "In the capture of ");
    print_wall_time(&evidence, incident->start);
    buffer_printf(&evidence, ": %s", json_text_or_empty(row, "evidence"));
    const json_t *share = json_object_get(row, "share");
    TABLE_ADD(table, cell_text(json_text_or_empty(row, "rule")),
              cell_text(json_text_or_empty(row, "severity")),
              cell_text(json_text_or_empty(row, "title")), time_in(row, "lost_us"),
              cell_if(json_is_number(share), figure_share(json_number_value(share))),
              cell_count(id_in(row, "steps").integer), id_in(row, "rank"), id_in(row, "pid"),
              cell_text(json_text_or_empty(row, "ranks")),
              cell_text(json_text_or_empty(row, "location")), cell_text(buffer_string(&evidence)),
              cell_text(json_text_or_empty(row, "advice")), INCIDENT_CELLS(incident));
}

static void add_findings(struct incident *incident, const char *rule, struct table *table)
{
    const char *own = is_hang(incident) ? "hang" : "slow_step";
    if (!rule || strcmp(rule, own) == 0)
        add_own_finding(incident, own, table);
    const json_t *rows = json_object_get(incident->json, "findings");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (*json_text_or_empty(row, "rule") && *json_text_or_empty(row, "severity") &&
            *json_text_or_empty(row, "title") &&
            (rule ? strcmp(rule, json_text_or_empty(row, "rule")) == 0
                  : strcmp(json_text_or_empty(row, "severity"), "info") != 0))
            add_captured_finding(incident, row, table);
    }
}

struct error *incident_findings_table(const struct trace *trace, const char *rule,
                                      struct table **out)
{
    SCOPED(table) struct table *table = table_new(finding_columns, COUNT_OF(finding_columns));
    return add_each(trace, add_findings, rule, table) ?: table_finish(&table, out);
}
