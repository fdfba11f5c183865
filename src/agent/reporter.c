#include "agent/reporter.h"

#include <errno.h>

#include "agent/bell.h"
#include "agent/health.h"
#include "agent/processes.h"
#include "agent/uplink.h"
#include "agent/watching/watching.h"
#include "base/errand.h"
#include "base/lock.h"

#define HEALTH_INTERVAL (30 * SECOND)
#define FEWEST_REPORTS (60 * SECOND)
#define MOST_REPORTS (100 * MILLISECOND)
#define MOST_PODS 512          // the server lists no more
#define LARGEST_REPORT 1000000 // the server takes 1 MiB

struct reporter {
    struct agent *agent;
    struct errand *errand;
    int bell;
    pthread_mutex_t lock; // for `processes`
    json_t *processes;
    _Atomic bool is_urgent;

    // The thread's own.
    struct census census;
    struct error *scan_failure;
    struct health health;
    json_t *sent; // the last report that the server took
    int64_t next_scan, next_health, next_report;
    struct retry retry;
};

json_t *agent_processes(struct agent *agent)
{
    struct reporter *reporter = agent->reporter;
    HOLD(&reporter->lock);
    return json_deep_copy(reporter->processes) ?: json_array();
}

void agent_report_soon(struct agent *agent)
{
    agent->reporter->is_urgent = true;
    bell_ring(agent->reporter->bell);
}

static void look(struct reporter *reporter)
{
    struct agent *agent = reporter->agent;
    if (clock_now() >= reporter->next_health) {
        health_check(agent, &reporter->health);
        reporter->next_health = clock_now() + HEALTH_INTERVAL;
    }
    if (clock_now() < reporter->next_scan)
        return;
    error_free(reporter->scan_failure);
    reporter->scan_failure = processes_scan(&reporter->census);
    reporter->next_scan = clock_now() + agent->options->scan_interval;
    json_t *rows = processes_describe(&reporter->census, agent->kube, reporter->health.gpus_by_pid);
    HOLD(&reporter->lock);
    json_decref(reporter->processes);
    reporter->processes = rows;
}

/** Pods' labels have no limit that helps, and are what is least missed. */
static void shorten(json_t *report)
{
    json_t *pods = json_object_get(report, "pods");
    if (json_dumpb(report, NULL, 0, JSON_COMPACT) > LARGEST_REPORT)
        for (size_t i = 0; i < json_array_size(pods); i++)
            json_object_del(json_array_get(pods, i), "labels");
}

static json_t *write_report(struct reporter *reporter)
{
    struct agent *agent = reporter->agent;
    json_t *reasons = json_copy(reporter->health.reasons), *labels = kube_node_labels(agent->kube);
    json_object_update(labels, agent->options->labels);
    SCOPED(memory) char *trouble = kube_trouble(agent->kube);
    if (trouble)
        json_array_append_new(reasons, json_of_text(trouble, 1024));
    if (reporter->scan_failure)
        json_array_append_new(reasons, json_of_text(reporter->scan_failure->message, 1024));
    const char *health = reporter->health.is_faulty ? "fault"
                         : json_array_size(reasons) ? "warning"
                                                    : "healthy";
    size_t left_out; // which is no fault of the node's health
    json_t *pods = kube_first_pods(agent->kube, MOST_PODS, &left_out);
    if (left_out)
        json_array_append_new(
            reasons,
            json_sprintf("%zu of its pods are not listed: the limit is %d", left_out, MOST_PODS));
    // clang-format off
    json_t *report = json_pack("{ss ss so so sO so so so?}",
        "version", GPUTAP_VERSION,
        "health", health,
        "reasons", reasons,
        "labels", labels,
        "gpus", reporter->health.gpus,
        "processes", agent_processes(agent),
        "pods", pods,
        "watch", watching_state(agent->watching));
    // clang-format on
    shorten(report);
    return report;
}

static void report_if_due(struct reporter *reporter)
{
    struct agent *agent = reporter->agent;
    bool is_due = reporter->is_urgent || clock_now() >= reporter->next_report;
    reporter->is_urgent = false;
    SCOPED(json_t) json_t *report = write_report(reporter);
    if (!is_due && (reporter->retry.wait || json_equal(report, reporter->sent)))
        return;
    SCOPED(json_t) json_t *answer = NULL;
    SCOPED(error)
    struct error *error =
        report ? agent_ask(agent, "POST", "agent/report", report, &answer) : error_no_memory();
    if (error) {
        reporter->next_report = clock_now() + retry_note(&reporter->retry, agent, "report", error);
        return;
    }
    if (!reporter->sent || reporter->retry.wait)
        agent_say(agent, "reporting as %s", agent_node(agent));
    reporter->retry = (struct retry){0};
    json_decref(reporter->sent);
    reporter->sent = TAKE(report);
    double interval = json_number_value(json_object_get(answer, "report_interval_s")) * SECOND;
    reporter->next_report =
        clock_now() + (int64_t)MIN(MAX(interval, MOST_REPORTS), (double)FEWEST_REPORTS);
}

static void keep_reporting(void *context)
{
    struct reporter *reporter = context;
    while (!reporter->agent->is_ending) {
        look(reporter);
        int64_t next = MIN(reporter->next_scan, reporter->next_health);
        if (uplink_has_token(reporter->agent->uplink)) {
            report_if_due(reporter);
            next = MIN(next, reporter->next_report);
        }
        bell_await(reporter->bell, next - clock_now());
    }
}

struct error *reporter_open(struct agent *agent)
{
    struct reporter *reporter = agent->reporter = malloc(sizeof(*reporter));
    if (!reporter)
        return error_no_memory();
    *reporter = (struct reporter){agent, .bell = bell_open(), .lock = PTHREAD_MUTEX_INITIALIZER};
    return reporter->bell < 0 ? error_os(errno, "cannot start a thread") : NULL;
}

struct error *reporter_start(struct reporter *reporter)
{
    reporter->errand = errand_start(keep_reporting, reporter);
    return reporter->errand ? NULL : error_os(errno, "cannot start a thread");
}

void reporter_stop(struct reporter *reporter)
{
    if (!reporter || !reporter->errand)
        return;
    bell_ring(reporter->bell);
    while (!errand_finish(reporter->errand, clock_now() + SECOND))
        continue;
}

void reporter_close(struct reporter *reporter)
{
    if (!reporter)
        return;
    scoped_fd(&reporter->bell);
    json_decref(reporter->processes);
    json_decref(reporter->sent);
    scoped_census(&reporter->census);
    scoped_health(&reporter->health);
    error_free(reporter->scan_failure);
    free(reporter);
}
