// This node's pods, as the Kubernetes API server tells of them. Any thread may call these.
#pragma once

#include <sys/types.h>

#include "agent/agent.h"

/** From the agent's flags of the same names, after `--kube-`. NULL where not given. */
struct kube_options {
    const char *api, *token_file, *ca_file;
};

struct kube;

/** *out is NULL outside Kubernetes, which every function below accepts. */
struct error *kube_open(struct agent *agent, const struct kube_options *options, struct kube **out);
void kube_close(struct kube *kube);

/** Asks the API server now. Called before each report and task; on failure the old answer stays. */
struct error *kube_refresh(struct kube *kube);

// For the caller to release; NULL outside Kubernetes.

/** The report's pods: [{name, namespace, uid, phase, labels, exit_reason}]. */
json_t *kube_pods(struct kube *kube);

json_t *kube_node_labels(struct kube *kube);

/** Each is empty if unknown. */
struct kube_place {
    char container[256]; // its name in the pod, or else its id
    char pod[256], namespace[256];
};

/**
 * Where the process runs, by its control group and never by what it says of itself: access rests
 * on this. Outside Kubernetes it still finds the container's id.
 */
void kube_place(struct kube *kube, pid_t pid, struct kube_place *out);
