#include "server/prepare.h"

#include "analysis/analysis.h"
#include "analysis/comm/comm.h"
#include "base/render.h"
#include "diagnose/diagnosis.h"
#include "server/routes.h"
#include "server/stored.h"
#include "trace/derived.h"
#include "trace/memo.h"

// Smaller traces are analysed in a fraction of a second.
#define LEAST_EVENTS_TO_PREPARE 1000000
#define MOST_STEPS_TO_STORE 50000 // more are too large an answer, which is costly to find out

static struct error *store_table(const struct trace *trace, const char *key,
                                 void (*render)(const struct table *, struct buffer *),
                                 const struct table *table)
{
    SCOPED(buffer) struct buffer json = {0};
    render(table, &json);
    return stored_put(trace, key, &json);
}

static struct error *store_route(const struct trace *trace, const char *request)
{
    struct viewing viewing = {.runs = &(struct run){.trace = trace}, .run_count = 1};
    SCOPED(buffer) struct buffer json = {0};
    return route_ask(&viewing, request, &json) ?: stored_put(trace, request, &json);
}

static int64_t count_steps(const struct table *summary)
{
    const struct table *processes = table_cell(summary, 0, "processes").table;
    int64_t count = 0;
    for (size_t row = 0; row < processes->rows.count; row++)
        count += table_cell(processes, row, "steps").integer;
    return count;
}

static struct error *store_answers(const struct trace *trace, struct overview *overview)
{
    struct error *error = overview_fill(trace, overview);
    if (error || (error = store_table(trace, "summary", render_json_object, overview->summary)) ||
        (error = store_table(trace, "findings", render_json,
                             table_cell(overview->summary, 0, "findings").table)) ||
        (error = store_table(trace, "stats?report=kernels", render_json, overview->kernels)) ||
        (error = store_table(trace, "stats?report=ops", render_json, overview->ops)))
        return error;
    // These cost little once the overview is made.
    error = store_route(trace, "stats?report=classes") ?: store_route(trace, "stats?report=python");
    if (error || count_steps(overview->summary) > MOST_STEPS_TO_STORE)
        return error;
    return store_route(trace, "stats?report=steps");
}

static void *derive_levels(void *trace)
{
    return timeline_derive(trace, (struct timeline_progress){0});
}

void preparation_begin(const struct trace *trace, struct overview *overview,
                       struct preparation *preparation)
{
    if (trace->events < LEAST_EVENTS_TO_PREPARE || !trace->complete)
        return;
    int failure = pthread_create(&preparation->levels, NULL, derive_levels, (void *)trace);
    preparation->trace = failure ? NULL : trace;
    preparation->failure =
        failure ? error_os(failure, "cannot start a thread") : store_answers(trace, overview);
}

struct error *preparation_finish(struct preparation *preparation)
{
    if (!preparation->trace)
        return preparation->failure;
    SCOPED(error) struct error *without_levels = NULL;
    pthread_join(preparation->levels, (void **)&without_levels);
    return preparation->failure ?: TAKE(without_levels) ?: derived_save(preparation->trace);
}

struct error *prepare_file_for_viewing(const char *path)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open(&path, 1, &trace);
    if (error)
        return error;
    SCOPED(overview) struct overview overview = {0};
    struct preparation preparation = {0};
    preparation_begin(trace, &overview, &preparation);
    return preparation_finish(&preparation);
}

struct error *prepare_file_for_merging(const char *path)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open(&path, 1, &trace);
    if (error)
        return error;
    memos_write_for(trace, stored_build());
    SCOPED(table) struct table *report = NULL;
    // A node's only rank has nobody to be compared with yet, so the report may leave these out.
    SCOPED(comm) struct comm comm = {.trace = trace};
    for (uint32_t process = 0; process < trace->processes.count && !error; process++)
        error = comm_read(&comm, process);
    return error ?: (diagnosis_has_evidence(trace) ? diagnosis_table : summary_table)(trace, &report) ?: derived_save(trace);
}
