#include "console/fleet/targets.h"

#include "base/words.h"
#include "console/fleet/fleet.h"
#include "console/fleet/node_report.h"

#define PLACES "SELECT name, offline_us, places FROM nodes"

// A node that has just fallen silent may be why its job hangs. Later, its pods have moved on.
#define LONG_GONE_US (3600 * SECOND / MICROSECOND)

struct matching {
    const struct search *search;
    json_t *nodes, *pods, *namespaces, *within; // sets, or NULL for any
    json_t *found;                              // the set of the nodes and pods that matched
    bool needs_processes;
};

static void scoped_matching(struct matching *matching)
{
    json_decref(matching->nodes);
    json_decref(matching->pods);
    json_decref(matching->namespaces);
    json_decref(matching->within);
    json_decref(matching->found);
}

static json_t *set_of(const json_t *texts)
{
    json_t *set = texts ? json_object() : NULL, *text;
    size_t i;
    json_array_foreach (texts, i, text)
        json_object_set_new(set, json_string_value(text), json_true());
    return set;
}

json_t *set_members(const json_t *set)
{
    json_t *members = json_array(), *value;
    const char *key;
    json_object_foreach ((json_t *)set, key, value)
        json_array_append_new(members, json_string(key));
    return members;
}

static bool allows(const json_t *set, const char *member)
{
    return !set || json_object_get(set, member);
}

static bool may_see_place(const struct caller *caller, const struct place *place)
{
    return !caller || caller_may_see(caller, *place->namespace ? place->namespace : NULL);
}

static bool place_matches(const struct matching *matching, const struct place *place)
{
    const char *job = matching->search->spec->job;
    return (place->has_processes || !matching->needs_processes) &&
           (!job || starts_with(place->pod, job) || starts_with(place->job, job)) &&
           may_see_place(matching->search->caller, place) &&
           allows(matching->namespaces, place->namespace) &&
           allows(matching->within, place->namespace);
}

/** NULL if the node has no part in the target. */
static json_t *match_node(struct matching *matching, const json_t *row)
{
    const struct search *search = matching->search;
    const char *name = json_text(row, "name");
    bool is_long_gone = json_whole(row, "offline_us") < db_now() - LONG_GONE_US;
    if (!allows(matching->nodes, name) || (is_long_gone && !matching->nodes))
        return NULL;
    bool has_limit = is_limited(search->caller) || matching->namespaces || matching->within;
    bool is_node_wide = !has_limit && !matching->pods && !search->spec->job;
    SCOPED(json_t) json_t *pods = json_object();
    SCOPED(json_t) json_t *namespaces = json_object();
    SCOPED(memory) char *places = strdup(json_text(row, "places"));
    struct place place;
    for (char *rest = places; !is_node_wide && place_next(&rest, &place);) {
        char pod[1024];
        snprintf(pod, sizeof(pod), "%s/%s", place.namespace, place.pod);
        if (!place_matches(matching, &place) || !allows(matching->pods, pod))
            continue;
        json_object_set_new(pods, pod, json_true());
        if (*place.namespace)
            json_object_set_new(namespaces, place.namespace, json_true());
        else
            is_node_wide = !has_limit;
    }
    // The stall of a job outside any namespace is not for a pod with a like name to see.
    is_node_wide |= search->takes_all_named && !has_limit;
    if (!is_node_wide && json_object_size(namespaces) == 0) {
        if (!search->takes_all_named || !matching->nodes || is_limited(search->caller))
            return NULL;
        json_object_update(namespaces, matching->namespaces);
    }
    json_object_update(matching->found, pods);
    json_object_set_new(matching->found, name, json_true());
    return json_pack("{ss sb sO sO*}", "node", name, "is_offline",
                     json_whole(row, "offline_us") < db_now(), "pods", pods, "namespaces",
                     is_node_wide ? NULL : namespaces);
}

static const char *first_missing(const json_t *wanted, const json_t *found)
{
    size_t i;
    json_t *name;
    json_array_foreach (wanted, i, name)
        if (!json_object_get(found, json_string_value(name)))
            return json_string_value(name);
    return NULL;
}

static struct error *check_named(const struct matching *matching)
{
    const struct task_spec *spec = matching->search->spec;
    const char *pod = first_missing(spec->pods, matching->found);
    if (pod)
        return error_new(ERROR_NOT_FOUND,
                         "no node of the target has a pod '%s' that you may see; check its "
                         "namespace and name, and that its node runs an agent",
                         pod);
    const char *node = first_missing(spec->nodes, matching->found);
    if (node && !spec->pods && !spec->job)
        return no_such_node(node);
    if (node)
        return error_new(ERROR_NOT_FOUND,
                         "no node '%s' has a part of the target that you may see; leave it out",
                         node);
    return NULL;
}

static struct error *check_shares(const struct search *search, const json_t *shares)
{
    size_t count = json_array_size(shares), online = 0, i;
    json_t *share;
    json_array_foreach (shares, i, share)
        online += !json_is_true(json_object_get(share, "is_offline"));
    if (count == 0)
        return error_new(ERROR_NOT_FOUND,
                         "no pod or job that you may see begins with '%s'; check the prefix, and "
                         "that the job's nodes run agents",
                         search->spec->job ?: "");
    if (count > MOST_NODES_PER_RECORD)
        return error_new(ERROR_USAGE, "the target is on %zu nodes; narrow it to %d or fewer", count,
                         MOST_NODES_PER_RECORD);
    if (count > 1 && search->spec->pids)
        return error_new(ERROR_USAGE,
                         "a PID means something on one node, and the target is on %zu; choose one "
                         "node, or give process names",
                         count);
    if (online == 0 && !search->takes_all_named)
        return error_new(ERROR_UNSUPPORTED, "node '%s' is offline%s; start its agent and try again",
                         json_text(json_array_get(shares, 0), "node"),
                         count > 1 ? ", like all others of the target" : "");
    return NULL;
}

struct error *target_resolve(struct db *db, const struct search *search, json_t **shares)
{
    const struct task_spec *spec = search->spec;
    if (!spec->nodes && !spec->pods && !spec->job)
        return error_new(ERROR_USAGE, "the target has no place; give nodes, pods or a job prefix");
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = json_array_size(spec->nodes) == 1
                              ? db_rows(db, &rows, PLACES " WHERE name = $1", "s",
                                        json_string_value(json_array_get(spec->nodes, 0)))
                              : db_rows(db, &rows, PLACES " ORDER BY name", "");
    if (error)
        return error;

    SCOPED(matching)
    struct matching matching = {
        .search = search,
        .nodes = set_of(spec->nodes),
        .pods = set_of(spec->pods),
        .namespaces = set_of(spec->namespaces),
        .within = set_of(search->within),
        .found = json_object(),
    };
    if (!matching.namespaces != !spec->namespaces || !matching.within != !search->within ||
        !matching.nodes != !spec->nodes || !matching.pods != !spec->pods)
        return error_no_memory();
    // A profile passes over a job's idle pods, such as its launcher, unless it has no others.
    matching.needs_processes = !spec->is_diagnosis && !spec->nodes && !spec->pods;
    SCOPED(json_t) json_t *found = json_array();
    for (;; matching.needs_processes = false) {
        size_t i;
        json_t *row;
        json_array_foreach (rows, i, row)
            json_array_append_new(found, match_node(&matching, row));
        if (json_array_size(found) || !matching.needs_processes)
            break;
    }
    if (!search->takes_all_named)
        error = check_named(&matching);
    if (!error)
        error = check_shares(search, found);
    if (!error)
        *shares = TAKE(found);
    return error;
}

struct error *handle_jobs(struct call *call)
{
    const char *prefix = request_text(call->query, "prefix") ?: "";
    int64_t limit = 1000;
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = request_integer(call->query, "limit", 1, 20000, &limit);
    if (!error)
        error =
            db_rows(call->db, &rows, PLACES " WHERE offline_us >= $1 ORDER BY name", "I", db_now());
    if (error)
        return error;
    json_t *jobs = json_array(), *row;
    size_t i;
    json_array_foreach (rows, i, row) {
        SCOPED(memory) char *places = strdup(json_text(row, "places"));
        struct place place;
        for (char *rest = places;
             (int64_t)json_array_size(jobs) < limit && place_next(&rest, &place);) {
            const char *name = *place.job ? place.job : place.pod;
            if (starts_with(name, prefix) && may_see_place(&call->caller, &place))
                json_array_append_new(jobs, json_pack("{ss ss ss? sO sb}", "name", name, "kind",
                                                      *place.job ? "job" : "pod", "namespace",
                                                      *place.namespace ? place.namespace : NULL,
                                                      "node", json_object_get(row, "name"),
                                                      "has_processes", place.has_processes));
        }
    }
    return call_answer(call, 200, jobs);
}
