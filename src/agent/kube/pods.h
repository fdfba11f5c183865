// What is kept of a node's pods, living and lately gone. One thread at a time.
#pragma once

#include "agent/kube/ending.h"
#include "agent/kube/kube.h"
#include "base/vector.h"

struct pod {
    char uid[POD_UID_SIZE];
    char static_uid[POD_UID_SIZE]; // by which the kubelet knows a static pod; else ""
    json_t *row;                   // as kube_pods shows it, but for the ending
    json_t *containers;            // their names by id
    struct ending ending;
    struct ending_history history;
    int64_t gone_since; // 0 while it exists
    bool is_listed;
};

/** Zeroed but for `folder`. */
struct pods {
    int folder; // gets an empty file NAMESPACE_POD_UID for each pod; may be -1
    VECTOR(struct pod) all;
    bool has_refused; // an unfinished one, for want of room, since the last list began
};

void pods_begin_list(struct pods *pods);
void pods_put(struct pods *pods, const json_t *object, bool is_deleted);
void pods_end_list(struct pods *pods);

/** Drops those that have been gone for long. */
void pods_expire(struct pods *pods, int64_t now);

bool pods_place(const struct pods *pods, const struct pod_cgroup *group, struct kube_place *out);

/** The unfinished; then those that have just failed; then the others, latest first. */
json_t *pods_rows(const struct pods *pods, size_t most);

/** Leaves the folder open. */
void pods_free(struct pods *pods);

/** A new object of those labels that are texts. */
json_t *labels_of(const json_t *object);
