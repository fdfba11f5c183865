// The stores' chores and metrics.
#include "base/metric.h"
#include "console/http/call.h"
#include "console/store/driver.h"
#include "console/store/retention.h"
#include "console/store/tally.h"

static void write_counter(struct buffer *out, const char *name, const char *help, double database,
                          double files)
{
    metric_describe(out, name, "counter", help);
    buffer_printf(out, "%1$s{store=\"database\"} %2$.15g\n%1$s{store=\"files\"} %3$.15g\n", name,
                  database, files);
}

static struct error *write_metrics(struct db *db, struct buffer *out)
{
    write_counter(out, "gputap_store_operations_total", "What this replica asked of a store.",
                  database_tally.operations, blobs_tally.operations);
    write_counter(out, "gputap_store_failures_total", "Operations that failed.",
                  database_tally.failures, blobs_tally.failures);
    write_counter(out, "gputap_store_retries_total", "Attempts that were repeated.",
                  database_tally.retries, blobs_tally.retries);
    write_counter(out, "gputap_store_seconds_total", "Time spent in operations.",
                  (double)database_tally.nanoseconds / SECOND,
                  (double)blobs_tally.nanoseconds / SECOND);
    SCOPED(json_t) json_t *size = NULL, *schema = NULL;
    struct error *error =
        db_row(db, &size, db->driver->size_sql, "")
            ?: db_row(db, &schema, "SELECT max(version) AS version FROM schema_versions", "");
    if (error)
        return error;
    metric_write(out, "gputap_database_bytes", "gauge", "The database's size.",
                 json_whole(size, "bytes"));
    metric_write(out, "gputap_schema_version", "gauge", "The version of the database's schema.",
                 json_whole(schema, "version"));
    return NULL;
}

const struct area store_area = {
    .endpoints = (const struct endpoint[]){{0}},
    .chores = (const struct chore[]){{"retention", SECOND, retention_sweep}, {0}},
    .metrics = write_metrics,
};
