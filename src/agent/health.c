#include "agent/health.h"

#include "agent/examining.h"
#include "base/words.h"

#define PATIENCE (8 * SECOND) // reports wait meanwhile
#define MOST_EVIDENCE (16 * MEGABYTE)

static json_t *gpu_of(const json_t *row)
{
    static const char *const names[][2] = {
        {"index", "index"},
        {"uuid", "uuid"},
        {"name", "name"},
        {"utilization", "utilization_percent"},
        {"memory_used_bytes", "memory_used_bytes"},
        {"memory_bytes", "memory_total_bytes"},
        {"temperature_c", "temperature_c"},
    };
    json_t *gpu = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set(gpu, names[i][0], json_object_get(row, names[i][1]) ?: json_null());
    return gpu;
}

static void note_user(const json_t *row, json_t *gpus_by_pid)
{
    char pid[24];
    snprintf(pid, sizeof(pid), "%lld", json_whole(row, "pid"));
    if (!json_object_get(gpus_by_pid, pid))
        json_object_set_new(gpus_by_pid, pid, json_array());
    if (json_is_integer(json_object_get(row, "gpu")))
        json_array_append(json_object_get(gpus_by_pid, pid), json_object_get(row, "gpu"));
}

static void read_verdict(const json_t *verdict, struct health *health)
{
    health->is_faulty = starts_with(json_text(verdict, "verdict") ?: "", "gpu-fault");
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(verdict, "gpus"), i, row)
        json_array_append_new(health->gpus, gpu_of(row));
    json_array_foreach (json_object_get(verdict, "processes"), i, row)
        note_user(row, health->gpus_by_pid);
    json_array_foreach (json_object_get(verdict, "findings"), i, row)
        if (!starts_with(json_text(row, "severity") ?: "info", "info"))
            json_array_append(health->reasons, json_object_get(row, "title"));
    json_array_foreach (json_object_get(verdict, "unexamined"), i, row)
        if (json_is_true(json_object_get(row, "matters")))
            json_array_append_new(health->reasons, json_sprintf("Not examined: %s: %s",
                                                                json_text(row, "subject") ?: "",
                                                                json_text(row, "reason") ?: ""));
}

void health_check(struct agent *agent, struct health *health)
{
    SCOPED(json_t) json_t *order = json_pack("{sb sb}", "prints_verdict", 1, "hides_bystanders", 1);
    SCOPED(json_t) json_t *verdict = NULL;
    SCOPED(fd) int evidence = child_new_file();
    struct child child = {
        .patience = PATIENCE, .most_bytes = MOST_EVIDENCE, .is_cancelled = agent_ending(agent)};
    SCOPED(error)
    struct error *error = examining_run(agent, order, evidence, child, &verdict, NULL);
    // A sick driver may be why the check failed, so what was known of the GPUs stays.
    json_t *gpus = error && health->gpus ? TAKE(health->gpus) : json_array();
    bool was_faulty = health->is_faulty;
    scoped_health(health);
    *health = (struct health){was_faulty, json_array(), gpus, json_object()};
    if (!error)
        return read_verdict(verdict, health);
    char reason[512];
    snprintf(reason, sizeof(reason), "The GPUs could not be checked: %s", error->message);
    json_array_append_new(health->reasons, json_of_text(reason, sizeof(reason)));
}

void scoped_health(struct health *health)
{
    json_decref(health->reasons);
    json_decref(health->gpus);
    json_decref(health->gpus_by_pid);
}
