#include "agent/processes.h"

#include "agent/state.h"
#include "base/words.h"
#include "diagnose/jobs/steps.h"

#define MOST_LISTED 512
#define LONGEST_COMMAND 512

struct error *processes_scan(struct census *census)
{
    SCOPED(census) struct census earlier = *census;
    *census = (struct census){0};
    struct error *error = census_retake(&earlier, true, census);
    if (error)
        return error;
    // A rank counts before it has loaded a framework.
    VECTOR_EACH (resident, &census->by_pid)
        resident->is_chosen = resident_could_be_in_job(resident) &&
                              (resident->placement.run_id || resident->placement.rank != UNKNOWN);
    residents_follow(census, &(struct job_choice){0}, true);
    return residents_cast(census) && residents_name_jobs(census) ? NULL : error_no_memory();
}

static bool is_listed_process(const struct resident *resident)
{
    return resident->is_chosen && resident->takes_part && resident->role != ROLE_HELPER;
}

static struct kube_place place_of(struct kube *kube, const struct resident *resident)
{
    struct kube_place place;
    if (!kube_place_of(kube, resident->pid, &place) && resident->pod)
        snprintf(place.pod, sizeof(place.pod), "%s", resident->pod);
    return place;
}

static json_t *describe(const struct resident *resident, struct kube *kube,
                        const json_t *gpus_by_pid)
{
    struct kube_place place = place_of(kube, resident);
    struct strings words = resident->particulars.command;
    SCOPED(memory) char *command = words.size ? command_text(words) : strdup(resident->name);
    char pid[16];
    snprintf(pid, sizeof(pid), "%d", resident->pid);
    // clang-format off
    return json_pack("{si so so so so so so so}",
        "pid", resident->pid,
        "command", json_of_text(command, LONGEST_COMMAND),
        "rank", resident->rank == UNKNOWN ? json_null() : json_integer(resident->rank),
        "job", json_of_text(resident->job, KUBE_NAME_SIZE - 1),
        "container", json_of_text(place.container, sizeof(place.container)),
        "pod", json_of_text(place.pod, sizeof(place.pod)),
        "namespace", json_of_text(place.namespace, sizeof(place.namespace)),
        "gpus", json_deep_copy(json_object_get(gpus_by_pid, pid)) ?: json_array());
    // clang-format on
}

json_t *processes_describe(const struct census *census, struct kube *kube,
                           const json_t *gpus_by_pid)
{
    json_t *rows = json_array();
    VECTOR_EACH (resident, &census->by_pid)
        if (is_listed_process(resident) && json_array_size(rows) < MOST_LISTED)
            json_array_append_new(rows, describe(resident, kube, gpus_by_pid));
    return rows;
}

/** A NULL list allows all. */
static bool allows(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)), text) == 0)
            return true;
    return !list;
}

struct pod_key {
    char text[KUBE_LABEL_SIZE + KUBE_NAME_SIZE];
};

static struct pod_key key_of(const char *namespace, const char *pod)
{
    struct pod_key key;
    snprintf(key.text, sizeof(key.text), "%s/%s", namespace, pod);
    return key;
}

/** A list holds no "", so a process that the API server has not placed meets none. */
static bool allows_place(const struct task_spec *spec, const char *namespace, const char *pod)
{
    return allows(spec->namespaces, namespace) && allows(spec->pods, key_of(namespace, pod).text);
}

bool target_has_pod(const struct task_spec *spec, const char *namespace, const char *pod)
{
    return (spec->pods || spec->job) && allows_place(spec, namespace, pod) &&
           (!spec->job || STARTS_WITH(pod, spec->job));
}

static bool is_in_job(const struct resident *resident, const char *pod, const char *prefix)
{
    const struct placement *own = &resident->placement;
    const char *names[] = {pod, own->run_id, own->slurm_job, own->slurm_name, resident->job};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && STARTS_WITH(names[i], prefix))
            return true;
    return false;
}

static bool is_named(const struct task_spec *spec, const struct resident *resident)
{
    size_t i;
    json_t *item;
    json_array_foreach (spec->pids, i, item)
        if (json_integer_value(item) == resident->pid)
            return true;
    json_array_foreach (spec->names, i, item)
        if (strcmp(resident->name, json_string_value(item)) == 0 ||
            command_has_name(resident->particulars.command, json_string_value(item)))
            return true;
    return false;
}

static bool is_of_kind(const struct task_spec *spec, const struct resident *resident)
{
    if (resident->is_ours || resident->has_ended || strcmp(resident->name, "gputap") == 0)
        return false;
    if (spec->pids || spec->names)
        return is_named(spec, resident);
    if (spec->pods || spec->job)
        return resident_could_be_in_job(resident) || resident->is_locked;
    return resident->is_chosen && resident->takes_part;
}

static void choose(struct resident *resident, const struct kube_place *place,
                   struct choice_of_processes *out)
{
    resident->is_named = true;
    out->targets.failed |= !vector_push(&out->pids, resident->pid);
    json_object_set_new(out->pods, key_of(place->namespace, place->pod).text, json_true());
    // Descendants come with their parent, and keep the roles that they then get.
    for (const struct resident *above = resident->parent; above; above = above->parent)
        if (above->is_named && resident->particulars.runs_python)
            return;
    buffer_printf(&out->targets, "%s%d@%lld", out->targets.size ? "," : "", resident->pid,
                  (long long)resident->start_tick);
}

struct error *processes_choose(const struct task_spec *spec, struct kube *kube,
                               struct choice_of_processes *out)
{
    SCOPED(census) struct census census = {0};
    struct error *error = (out->pods = json_object()) ? processes_scan(&census) : error_no_memory();
    if (error)
        return error;
    VECTOR_EACH (entry, &census.parents_first) {
        if (!is_of_kind(spec, *entry))
            continue;
        struct kube_place place = place_of(kube, *entry);
        if (allows_place(spec, place.namespace, place.pod) &&
            (!spec->job || is_in_job(*entry, place.pod, spec->job)))
            choose(*entry, &place, out);
    }
    size_t i;
    json_t *pid;
    json_array_foreach (spec->pids, i, pid) {
        const struct resident *resident = census_find(&census, (pid_t)json_integer_value(pid));
        if (!resident || !resident->is_named)
            return error_new(ERROR_NOT_FOUND,
                             "the target has no process %lld; give PIDs as the node's list of "
                             "processes shows them",
                             json_integer_value(pid));
    }
    return out->targets.failed ? error_no_memory() : NULL;
}

pid_t processes_in_common(const struct choice_of_processes *one,
                          const struct choice_of_processes *other)
{
    VECTOR_EACH (pid, &one->pids)
        VECTOR_EACH (candidate, &other->pids)
            if (*pid == *candidate)
                return *pid;
    return 0;
}

void scoped_choice_of_processes(struct choice_of_processes *choice)
{
    vector_free(&choice->pids);
    buffer_free(&choice->targets);
    json_decref(choice->pods);
}
