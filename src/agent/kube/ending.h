// Why a pod, or a container of it, ended.
#pragma once

#include <stdint.h>

#include "base/json.h"

/** A later word replaces an earlier one only if it weighs as much. */
enum ending_weight {
    ENDING_NONE,
    ENDING_DELETED,
    ENDING_COMPLETED,
    ENDING_FAILED,
};

struct ending {
    enum ending_weight weight;
    char reason[400];
    int64_t time_us; // 0 if the pod does not say
};

/**
 * `deleted_us` is when the pod's deletion was asked for, kept from one version of it to the next; 0
 * at first. The kubelet's last word moves the pod's own timestamp to after its containers' ends.
 */
struct ending ending_of(const json_t *pod, double *deleted_us);
