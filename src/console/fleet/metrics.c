#include "base/metric.h"
#include "console/fleet/fleet.h"

struct gauge {
    const char *name, *help, *label;
    const char *values[6];
    const char *sql; // gives `value` and `count`; $1 is the time
};

static const struct gauge gauges[] = {
    {"gputap_nodes",
     "Nodes that have joined.",
     "health",
     {"healthy", "warning", "fault", "offline"},
     "SELECT " HEALTH_AT("$1") " AS value, COUNT(*) AS count FROM nodes GROUP BY 1"},
    {"gputap_records",
     "Records that are kept.",
     "status",
     {"collecting", "analyzing", "completed", "collection_failed", "cancelled"},
     "SELECT status AS value, COUNT(*) AS count FROM records GROUP BY status"},
    {"gputap_open_tasks",
     "Tasks and uploads that have not ended.",
     "status",
     {"pending", "running"},
     "SELECT status AS value, COUNT(*) AS count FROM tasks WHERE is_open = 1 GROUP BY status"},
};

static json_int_t count_of(const json_t *rows, const char *value)
{
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row)
        if (json_has_text(row, "value", value))
            return json_whole(row, "count");
    return 0;
}

struct error *fleet_metrics(struct db *db, struct buffer *out)
{
    for (const struct gauge *gauge = gauges; gauge < gauges + COUNT_OF(gauges); gauge++) {
        SCOPED(json_t) json_t *rows = NULL;
        struct error *error = db_rows(db, &rows, gauge->sql, "I", db_now());
        if (error)
            return error;
        metric_describe(out, gauge->name, "gauge", gauge->help);
        for (const char *const *value = gauge->values; *value; value++)
            buffer_printf(out, "%s{%s=\"%s\"} %lld\n", gauge->name, gauge->label, *value,
                          count_of(rows, *value));
    }
    return NULL;
}
