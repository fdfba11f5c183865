// From a target to the nodes that have it, by their last reports.
#pragma once

#include "console/http/call.h"
#include "console/task_spec.h"

struct search {
    const struct task_spec *spec;
    const struct caller *caller;
    const json_t *within; // namespaces that limit it further, or NULL
    bool takes_all_named; // nodes, whatever they last reported
};

/**
 * *shares is [{node, is_offline, pods{}, namespaces{}}], never empty; the inner objects are sets.
 * A share without `namespaces` is node-wide.
 */
struct error *target_resolve(struct db *db, const struct search *search, json_t **shares);

/** The keys of a set, as a new array. */
json_t *set_members(const json_t *set);
