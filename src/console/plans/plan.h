// Plans: which nodes they claim, which of them wins, and where they have taken effect.
#pragma once

#include "console/fleet/nodes.h"

/** *plan has every field, and is the caller's. Errors are ERROR_USAGE. */
struct error *plan_read(const json_t *given, json_t **plan);

/** Gives each plan of an array its `effect`. */
struct error *plans_add_effects(struct db *db, json_t *plans);

/** Offers a node the watch that it should run, or its end, unless it has that already. */
struct error *plans_offer_watch(struct db *db, struct task_offer *offer);
