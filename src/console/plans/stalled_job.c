#include "console/plans/stalled_job.h"

#include "base/clock.h"
#include "base/words.h"
#include "console/fleet/node_report.h"
#include "console/task_spec.h"

#define LONGEST_TEXT 4096
#define LATEST_TIME_US ((json_int_t)1 << 53)
#define SHORTLY_BEFORE_US (120 * SECOND / MICROSECOND) // the stall; what is older is not its cause
#define MOST_ENDED 64

static bool has_reach(const json_t *job, const char *reach)
{
    return json_has_text(job, "reach", reach);
}

static struct error *check_optional(const json_t *job, const char *key,
                                    struct error *(*check)(const char *, const char *))
{
    return json_text(job, key) ? check(key, json_text(job, key)) : NULL;
}

static struct error *read_job(const json_t *given, json_t **job)
{
    const char *reach = json_text(given, "reach") ?: "", *owner = json_text(given, "owner");
    const char *namespace = json_text(given, "namespace");
    if (strchr(reach, ' ') ||
        !is_listed(reach, strlen(reach), owner ? "name owner node" : "name node") ||
        (owner && !namespace))
        return error_new(ERROR_USAGE, "'reach' takes name, node, or with a pod's owner, owner");
    struct error *error = spec_check_job("name", json_text(given, "name"))
                              ?: check_optional(given, "namespace", spec_check_name)
                              ?: check_optional(given, "owner", spec_check_job);
    if (!error)
        *job = json_pack("{ss ss? ss? ss}", "name", json_text(given, "name"), "namespace",
                         namespace, "owner", owner, "reach", reach);
    return error;
}

/** The lists are a target's, and are checked as that. */
static struct error *check_lists(json_t *pids, json_t *pods)
{
    SCOPED(json_t)
    json_t *body = json_pack("{ss s{s[s] sO? sO?}}", "kind", "diagnosis", "target", "nodes", "node",
                             "pids", pids, "pods", pods);
    SCOPED(task_spec) struct task_spec spec = {0};
    return task_spec_read(body, &spec);
}

struct error *stall_report_read(const json_t *given, json_t **report)
{
    json_int_t time = json_whole(given, "time_us"), end = json_whole(given, "end_us");
    const char *title = json_text(given, "title"), *location = json_text(given, "location");
    json_t *pids = json_object_get(given, "pids"), *pods = json_object_get(given, "pods");
    json_t *job = NULL;
    if (time <= 0 || end < time || end > LATEST_TIME_US || !title || strlen(title) > LONGEST_TEXT ||
        strlen(location ?: "") > LONGEST_TEXT || !json_array_size(pids) || !json_is_array(pods))
        return error_new(ERROR_USAGE,
                         "a stall has time_us, a later end_us, pids, pods and a title of up to %d "
                         "bytes; update the agent",
                         LONGEST_TEXT);
    struct error *error = spec_check_name("incident", json_text(given, "incident"))
                              ?: check_lists(pids, pods)
                              ?: read_job(json_object_get(given, "job"), &job);
    if (error)
        return error;
    *report = json_pack("{ss sI sI ss ss? sO sO so}", "incident", json_text(given, "incident"),
                        "time_us", time, "end_us", end, "title", title, "location", location,
                        "pids", pids, "pods", pods, "job", job);
    return *report ? NULL : error_no_memory();
}

json_t *stalled_job_key(const json_t *job, const char *node)
{
    return json_sprintf("%s/%s/%s/%s", json_text(job, "namespace") ?: "", json_text(job, "reach"),
                        has_reach(job, "node") ? node : "",
                        json_text(job, has_reach(job, "owner") ? "owner" : "name"));
}

/** Those that reported about the time of the stall or later, and may have a part in the job. */
static struct error *read_nodes(struct db *db, const json_t *report, json_t **nodes)
{
    const json_t *job = json_object_get(report, "job");
    const char *namespace = json_text(job, "namespace");
    return db_rows(db, nodes,
                   "SELECT name, places, pods AS pods_json FROM nodes"
                   " WHERE seen_us >= $1 AND replace(places, $2, '') <> places ORDER BY name",
                   "Is", json_whole(report, "time_us") - SHORTLY_BEFORE_US,
                   namespace ?: json_text(job, "name"));
}

static bool is_sibling(const json_t *job, const json_t *pod)
{
    return !has_reach(job, "node") && json_text(job, "owner") &&
           json_equal(json_object_get(pod, "owner"), json_object_get(job, "owner")) &&
           json_equal(json_object_get(pod, "namespace"), json_object_get(job, "namespace"));
}

static bool runs_job(const json_t *job, const struct place *place, const json_t *pods)
{
    if (!place->has_processes || strcmp(place->namespace, json_text(job, "namespace") ?: "") != 0)
        return false;
    if (has_reach(job, "name"))
        return strcmp(place->job, json_text(job, "name")) == 0;
    for (size_t i = 0; i < json_array_size(pods); i++)
        if (strcmp(json_text(json_array_get(pods, i), "name") ?: "", place->pod) == 0 &&
            is_sibling(job, json_array_get(pods, i)))
            return true;
    return false;
}

#define POD_KEY_SIZE 512

static const char *pod_key(const char *namespace, const char *name, char key[POD_KEY_SIZE])
{
    snprintf(key, POD_KEY_SIZE, "%s/%s", namespace ?: "", name ?: "");
    return key;
}

static bool is_ending_of(const json_t *report, const json_t *members, const json_t *pod)
{
    const json_t *job = json_object_get(report, "job");
    char key[POD_KEY_SIZE];
    pod_key(json_text(pod, "namespace"), json_text(pod, "name"), key);
    return json_text(pod, "exit_reason") && json_text(pod, "name") &&
           json_whole(pod, "exit_us") >= json_whole(report, "time_us") - SHORTLY_BEFORE_US &&
           json_equal(json_object_get(pod, "namespace"), json_object_get(job, "namespace")) &&
           (json_object_get(json_object_get(members, "pods"), key) || is_sibling(job, pod));
}

static void add_member(json_t *members, const json_t *node, const char *namespace, const char *pod)
{
    char key[POD_KEY_SIZE];
    json_object_set_new(json_object_get(members, "nodes"), json_text(node, "name"), json_true());
    SCOPED(error) struct error *misnamed = spec_check_name("pod", pod);
    if (*namespace && !misnamed)
        json_object_set_new(json_object_get(members, "pods"), pod_key(namespace, pod, key),
                            json_true());
}

struct error *stalled_job_members(struct db *db, const json_t *report, const char *node,
                                  json_t **out)
{
    const json_t *job = json_object_get(report, "job");
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = has_reach(job, "node") ? NULL : read_nodes(db, report, &rows);
    if (error)
        return error;
    if (!(*out = json_pack("{s{sb} s{}}", "nodes", node, true, "pods")))
        return error_no_memory();
    size_t i, j;
    json_t *row, *pod;
    json_array_foreach (json_object_get(report, "pods"), i, pod)
        json_object_set_new(json_object_get(*out, "pods"), json_string_value(pod), json_true());
    json_array_foreach (rows, i, row) {
        SCOPED(memory) char *places = strdup(json_text(row, "places"));
        struct place place;
        for (char *rest = places; place_next(&rest, &place);)
            if (runs_job(job, &place, json_object_get(row, "pods")))
                add_member(*out, row, place.namespace, place.pod);
        // A rank that has crashed is why the others wait, and its node may know why it did.
        json_array_foreach (json_object_get(row, "pods"), j, pod)
            if (is_ending_of(report, NULL, pod))
                add_member(*out, row, json_text(pod, "namespace"), json_text(pod, "name"));
    }
    return NULL;
}

/** A container that starts again and fails again must not hide how it first ended. */
static bool tells_more(const char *reason, const char *known)
{
    return strcmp(known, "Deleted") == 0 || STARTS_WITH(reason, known);
}

struct error *stalled_job_endings(struct db *db, const json_t *report, const json_t *members,
                                  json_t *ended)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = read_nodes(db, report, &rows);
    size_t i, j;
    json_t *row, *pod;
    json_array_foreach (rows, i, row)
        json_array_foreach (json_object_get(row, "pods"), j, pod) {
            const char *uid = json_text(pod, "uid") ?: json_text(pod, "name");
            const json_t *known = json_object_get(ended, uid);
            if (!is_ending_of(report, members, pod) ||
                (known ? !tells_more(json_text(pod, "exit_reason"), json_text(known, "reason"))
                       : json_object_size(ended) == MOST_ENDED))
                continue;
            json_object_set_new(
                ended, uid,
                json_pack("{ss ss ss ss sI}", "node", json_text(row, "name"), "namespace",
                          json_text(pod, "namespace"), "pod", json_text(pod, "name"), "reason",
                          json_text(pod, "exit_reason"), "time_us", json_whole(pod, "exit_us")));
        }
    return error;
}
