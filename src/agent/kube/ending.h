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
 * What earlier versions of a pod have shown; zeroed at first. The last alone can mislead: times are
 * in whole seconds, and the kubelet moves the time of the deletion to after the containers' ends.
 */
struct ending_history {
    double deleted_us; // when that was asked for
    int64_t ended_us;  // of an end that was seen before that
};

struct ending ending_of(const json_t *pod, struct ending_history *history);
