// This node's pods and labels, as Kubernetes's API server tells them. Threads of its own keep them
// current. Every function may be called from any thread, and with a NULL `kube`.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"
#include "process/pod_cgroup.h"

#define KUBE_IN_CLUSTER "in-cluster"
#define KUBE_NAME_SIZE 254
#define KUBE_LABEL_SIZE 64

struct kube;

struct kube_options {
    const char *api;                  // a URL, KUBE_IN_CLUSTER, or NULL without Kubernetes
    const char *token_file, *ca_file; // in a cluster, the service account's unless given
    const char *node;
    const char *data; // the agent's folder
};

/**
 * Call it before any thread starts: it sets POD_FOLDER_VARIABLE, by which every census, of this
 * process and of its children, names pods as the API server does. An API server that is away is
 * no error; it is waited for briefly. Without `api`, *out is NULL.
 */
struct error *kube_open(const struct kube_options *options, struct kube **out);

void kube_close(struct kube *kube);
DEFINE_SCOPED(kube, kube_close)

/** What is unknown is "". */
struct kube_place {
    char namespace[KUBE_LABEL_SIZE], pod[KUBE_NAME_SIZE], uid[POD_UID_SIZE];
    char container[KUBE_LABEL_SIZE]; // its name in the pod; else its short id, in a pod or not
};

/** By the process's cgroup alone. False if it is in no pod that the API server has put here. */
bool kube_place_of(struct kube *kube, pid_t pid, struct kube_place *out);

/**
 * A new array of {name, namespace, uid, phase, labels{}, owner, exit_reason, exit_us}. Pods that
 * are gone stay for a while, in the phase "Deleted".
 */
json_t *kube_pods(struct kube *kube);

/** The same, without those that ended longest ago if there are too many. */
json_t *kube_first_pods(struct kube *kube, size_t most, size_t *left_out);

/** A new object. */
json_t *kube_node_labels(struct kube *kube);

/** Why the above may be out of date, for the caller to free; or NULL. */
char *kube_trouble(struct kube *kube);
