#include "console/http/metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/metric.h"
#include "console/http/lanes.h"

#define DURATION "gputap_http_request_seconds"

struct http_counts http_counts;

static const double bounds[] = {0.001, 0.005, 0.025, 0.1, 0.5, 2, 10}; // seconds
static _Atomic uint64_t by_status[600];
static struct {
    _Atomic uint64_t counts[COUNT_OF(bounds) + 1], nanoseconds;
} durations[LANE_COUNT];

void metrics_count(const struct exchange *exchange)
{
    by_status[exchange->reply.status % COUNT_OF(by_status)]++;
    if (exchange->was_parked)
        return;
    int64_t time = clock_now() - exchange->came;
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds) && time > bounds[bucket] * SECOND)
        bucket++;
    durations[exchange->lane].counts[bucket]++;
    durations[exchange->lane].nanoseconds += time;
}

static void write_durations(struct buffer *out, size_t lane)
{
    const char *name = lane_names[lane];
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        buffer_printf(out, DURATION "_bucket{lane=\"%s\",le=\"%g\"} %" PRIu64 "\n", name, bounds[i],
                      count += durations[lane].counts[i]);
    count += durations[lane].counts[COUNT_OF(bounds)];
    buffer_printf(out, DURATION "_bucket{lane=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buffer_printf(out, DURATION "_count{lane=\"%s\"} %" PRIu64 "\n", name, count);
    buffer_printf(out, DURATION "_sum{lane=\"%s\"} %.6f\n", name,
                  (double)durations[lane].nanoseconds / SECOND);
}

static void write_traffic(struct buffer *out)
{
    metric_describe(out, "gputap_http_requests_total", "counter", "Answers, by status.");
    for (size_t status = 0; status < COUNT_OF(by_status); status++)
        if (by_status[status])
            buffer_printf(out, "gputap_http_requests_total{status=\"%zu\"} %" PRIu64 "\n", status,
                          by_status[status]);
    metric_describe(out, DURATION, "histogram",
                    "From a request to its answer, except for long polls.");
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        write_durations(out, lane);
    metric_describe(out, "gputap_http_waiting", "gauge", "Requests that wait for a worker.");
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        buffer_printf(out, "gputap_http_waiting{lane=\"%s\"} %" PRIu64 "\n", lane_names[lane],
                      http_counts.waiting[lane]);
    metric_write(out, "gputap_http_connections", "gauge", "Open connections.",
                 http_counts.connections);
    metric_write(out, "gputap_http_parked", "gauge", "Long polls that wait for news.",
                 http_counts.parked);
    metric_write(out, "gputap_http_dropped_total", "counter",
                 "Connections closed for being too slow or too many.", http_counts.dropped);
    metric_write(out, "gputap_chore_failures_total", "counter",
                 "Runs of periodic work that failed.", http_counts.failed_chores);
}

struct error *handle_metrics(struct call *call)
{
    if (call->caller.namespaces)
        return error_new(ERROR_PERMISSION, "metrics tell of the whole fleet; use a token that is "
                                           "not limited to namespaces");
    SCOPED(buffer) struct buffer text = {0};
    metric_describe(&text, "gputap_build_info", "gauge", "The server's version.");
    buffer_text(&text, "gputap_build_info{version=\"" GPUTAP_VERSION "\"} 1\n");
    write_traffic(&text);
    struct error *error = NULL;
    for (const struct area *const *area = console_areas; *area && !error; area++)
        error = (*area)->metrics ? (*area)->metrics(call->db, &text) : NULL;
    if (error || text.failed)
        return error ?: error_no_memory();
    return call_answer_bytes(call, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text.data,
                             text.size);
}
