// Where a process's environment and control group place it: in which job, and as which rank.
#pragma once

#include <stdint.h>

#include "process/identity.h"

/** Texts point into the environment, and are NULL if absent. Numbers are UNKNOWN then. */
struct placement {
    int rank, local_rank, world_size, local_size;
    enum rank_origin origin;
    const char *run_id, *master_address, *master_port;
    const char *slurm_job, *slurm_step, *slurm_name;
    const char *local_ranks; // Slurm's list of the tasks on this host
    const char *host_name;
    bool is_in_kubernetes;
};

struct placement placement_of(struct strings environment);

bool placement_is_loopback(const struct placement *placement);

/** The pod's name in a kubelet's folder NAMESPACE_POD_UID, or NULL if that is another pod's. */
char *pod_name_in(const char *folder, const char *uid);
