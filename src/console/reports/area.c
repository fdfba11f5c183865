
#include "base/clock.h"
#include "base/metric.h"
#include "console/reports/reports.h"
#include "console/reports/viewers.h"

#define ANALYSIS_REST (200 * MILLISECOND)

// clang-format off
static const struct endpoint endpoints[] = {
    {"GET", "records/{id}/report", TOKEN_VIEWER, handle_report, .is_slow = true},
    {"GET", "records/{id}/files/{name}", TOKEN_VIEWER, handle_file, BODY_NONE, "record.download", .is_slow = true},
    {"GET", "records/{id}/trace/{route...}", TOKEN_VIEWER, handle_trace, .is_slow = true},
    {"POST", "records/{id}/trace/{route...}", TOKEN_VIEWER, handle_query, BODY_BYTES, .is_slow = true},
    {0},
};
// clang-format on

// Each kind has a thread, so that no large trace delays the verdict on a stalled job.

static struct error *analyse_profiles(struct console *console, struct db *db)
{
    return analyse_records(console, db, "profile");
}

static struct error *analyse_diagnoses(struct console *console, struct db *db)
{
    return analyse_records(console, db, "diagnosis");
}

static struct error *analyse_uploads(struct console *console, struct db *db)
{
    return analyse_records(console, db, "upload");
}

static struct error *tidy_cache(struct console *console, struct db *db)
{
    workspaces_sweep(console);
    return viewers_tidy(db);
}

static const struct chore chores[] = {
    {"profiles", ANALYSIS_REST, analyse_profiles},
    {"diagnoses", ANALYSIS_REST, analyse_diagnoses},
    {"uploads", ANALYSIS_REST, analyse_uploads},
    {"cache", SECOND, tidy_cache},
    {0},
};

static struct error *metrics(struct db *db, struct buffer *out)
{
    (void)db;
    metric_write(out, "gputap_viewers", "gauge", "Records that this replica holds open.",
                 viewers_count());
    metric_write(out, "gputap_cache_bytes", "gauge", "Size of this replica's copies of records.",
                 cache_used());
    return NULL;
}

const struct area reports_area = {endpoints, chores, metrics};
