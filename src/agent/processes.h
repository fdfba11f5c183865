// The node's AI processes, and those of them that a task means.
#pragma once

#include "agent/kube/kube.h"
#include "base/vector.h"
#include "console/task_spec.h"
#include "diagnose/jobs/census.h"

/** Renews a census, which is zeroed at first. Its AI processes are then chosen, with their jobs. */
struct error *processes_scan(struct census *census);

/** A new array of a report's `processes`. `gpus_by_pid` is as in a health. */
json_t *processes_describe(const struct census *census, struct kube *kube,
                           const json_t *gpus_by_pid);

struct choice_of_processes {
    struct buffer targets; // PID@TICK,... for targets_find; empty if none matches
    json_t *pods;          // the set of their NAMESPACE/NAME
    VECTOR(pid_t) pids;    // with the descendants that `targets` leaves out
};

/** Nothing outside the target's namespaces is chosen, or told from what does not exist. */
struct error *processes_choose(const struct task_spec *spec, struct kube *kube,
                               struct choice_of_processes *out);

/** A process that is in both, or 0. */
pid_t processes_in_common(const struct choice_of_processes *one,
                          const struct choice_of_processes *other);

void scoped_choice_of_processes(struct choice_of_processes *choice);

/** Whether the target takes in that pod as a whole. */
bool target_has_pod(const struct task_spec *spec, const char *namespace, const char *pod);
