// What area.c lists.
#pragma once

#include "console/fleet/nodes.h"

typedef struct error *plans_handler(struct call *call);

plans_handler list_configs, add_config, show_config, change_config, delete_config;
plans_handler list_plans, add_plan, show_plan, change_plan, delete_plan;
plans_handler ask_history, take_history_answer, take_stall;

/** Refuses a token that is limited to namespaces. */
static inline struct error *check_node_wide(const struct call *call)
{
    return caller_may_see(&call->caller, NULL)
               ? NULL
               : error_new(ERROR_PERMISSION, "continuous profiling is of whole nodes; use a token "
                                             "that is not limited to namespaces");
}

struct error *offer_questions(struct db *db, struct task_offer *offer);
