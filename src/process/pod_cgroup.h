// The pod and container that a process's control group names.
#pragma once

#include <stdbool.h>

#define POD_UID_SIZE 37
#define CONTAINER_ID_SIZE 65

/** Names a folder like the kubelet's /var/log/pods, which is then the only source of pod names. */
#define POD_FOLDER_VARIABLE "GPUTAP_POD_FOLDER"

struct pod_cgroup {
    char uid[POD_UID_SIZE];
    char container_id[CONTAINER_ID_SIZE]; // may be "", and is also found outside a pod
};

/**
 * From the text of /proc/PID/cgroup. Only the outermost pod counts, since a container may name
 * groups below its own as it likes. False outside a pod, or if our namespace hides its name.
 */
bool pod_cgroup_parse(const char *groups, struct pod_cgroup *out);
