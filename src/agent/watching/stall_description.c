// Which job an incident is of, in terms by which the server finds the job's other nodes.
#include <fcntl.h>

#include "agent/kube/kube.h"
#include "agent/watching/parts.h"
#include "base/proc.h"
#include "base/words.h"
#include "console/task_spec.h"

#define LONGEST_NAME 250 // with the rest of a last character, as much as a target takes
#define LONGEST_TITLE 2000

static json_t *shortened(const char *text, size_t limit)
{
    return text ? json_plain_text(text, limit) : json_null();
}

/** The last report still has a process that has only just ended. */
static struct kube_place place_of(struct agent *agent, const json_t *processes, json_int_t pid)
{
    struct kube_place place = {0};
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (json_whole(process, "pid") != pid || !json_text(process, "namespace"))
            continue;
        snprintf(place.namespace, sizeof(place.namespace), "%s", json_text(process, "namespace"));
        snprintf(place.pod, sizeof(place.pod), "%s", json_text(process, "pod") ?: "");
        return place;
    }
    kube_place_of(agent_kube(agent), (pid_t)pid, &place);
    return place;
}

/** A worker that ended earlier has no place any more, and is not in the evidence either. */
static bool is_known(const json_t *processes, const json_t *pid)
{
    for (size_t i = 0; i < json_array_size(processes); i++)
        if (json_equal(json_object_get(json_array_get(processes, i), "pid"), pid))
            return true;
    SCOPED(fd) int program = proc_open(O_PATH, "/proc/%lld/exe", json_integer_value(pid));
    return program >= 0;
}

/** Not one whose pods are replicas, each with a job of its own. */
static json_t *owner_of(struct agent *agent, const struct kube_place *place)
{
    SCOPED(json_t) json_t *pods = kube_pods(agent_kube(agent));
    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *pod = json_array_get(pods, i);
        const char *owner = json_text(pod, "owner");
        if (owner && strcmp(json_text(pod, "name") ?: "", place->pod) == 0 &&
            strcmp(json_text(pod, "namespace") ?: "", place->namespace) == 0 &&
            !STARTS_WITH(owner, "ReplicaSet/", "DaemonSet/", "Node/"))
            return shortened(owner, LONGEST_NAME);
    }
    return NULL;
}

/** The names are those of diagnose/jobs/job_names.c. */
static const char *reach_of(const char *name, bool has_owner)
{
    if (STARTS_WITH(name, "127.", "localhost:", "::1:"))
        return "node";
    if (has_owner && STARTS_WITH(name, "process ", "job of ", "ranks started by hand"))
        return "owner";
    return STARTS_WITH(name, "process ", "ranks started by hand") ? "node" : "name";
}

json_t *stall_describe(struct agent *agent, const json_t *incident)
{
    SCOPED(json_t) json_t *processes = agent_processes(agent);
    SCOPED(json_t) json_t *pids = json_array();
    SCOPED(json_t) json_t *pods = json_array();
    struct kube_place first = place_of(agent, processes, json_whole(incident, "pid"));
    bool is_mixed = false; // its evidence is then for no one namespace to see
    size_t i;
    json_t *pid;
    json_array_foreach (json_object_get(incident, "pids"), i, pid) {
        struct kube_place place = place_of(agent, processes, json_integer_value(pid));
        is_mixed |= *place.namespace ? strcmp(place.namespace, first.namespace) != 0
                                     : *first.namespace && is_known(processes, pid);
        if (i < SPEC_MOST_PROCESSES)
            json_array_append(pids, pid);
        if (*place.namespace)
            json_array_append_new(pods, json_sprintf("%s/%s", place.namespace, place.pod));
    }
    const char *namespace = *first.namespace && !is_mixed ? first.namespace : NULL;
    const char *name = json_text(incident, "job") ?: "process without a job";
    json_t *owner = namespace ? owner_of(agent, &first) : NULL;
    json_int_t offset = agent_clock_offset(agent) / MICROSECOND;
    // clang-format off
    return json_pack("{ss sI sI so so sO sO s{so ss? so? ss}}",
        "incident", json_text(incident, "id"),
        "time_us", json_whole(incident, "time_us") + offset,
        "end_us", json_whole(incident, "end_us") + offset,
        "title", shortened(json_text(incident, "title"), LONGEST_TITLE),
        "location", shortened(json_text(incident, "location"), LONGEST_TITLE),
        "pids", pids,
        "pods", pods,
        "job",
            "name", shortened(name, LONGEST_NAME),
            "namespace", namespace,
            "owner", owner,
            "reach", is_mixed ? "node" : reach_of(name, owner));
    // clang-format on
}
