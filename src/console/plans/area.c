#include "base/clock.h"
#include "console/plans/handlers.h"
#include "console/plans/plan.h"
#include "console/plans/stalls.h"
#include "console/plans/webhook.h"

struct error *plans_offer_tasks(struct console *console, struct db *db, struct task_offer *offer)
{
    (void)console;
    return plans_offer_watch(db, offer) ?: offer_questions(db, offer);
}

static const struct endpoint endpoints[] = {
    {"GET", "configs", TOKEN_VIEWER, .handle = list_configs},
    {"POST", "configs", TOKEN_OPERATOR, add_config, BODY_JSON, .action = "config.create"},
    {"GET", "configs/{name}", TOKEN_VIEWER, .handle = show_config},
    {"PUT", "configs/{name}", TOKEN_OPERATOR, change_config, BODY_JSON, .action = "config.change"},
    {"DELETE", "configs/{name}", TOKEN_OPERATOR, delete_config, .action = "config.delete"},
    {"GET", "plans", TOKEN_VIEWER, .handle = list_plans},
    {"POST", "plans", TOKEN_OPERATOR, add_plan, BODY_JSON, .action = "plan.create"},
    {"GET", "plans/{name}", TOKEN_VIEWER, .handle = show_plan},
    {"PUT", "plans/{name}", TOKEN_OPERATOR, change_plan, BODY_JSON, .action = "plan.change"},
    {"DELETE", "plans/{name}", TOKEN_OPERATOR, delete_plan, .action = "plan.delete"},
    {"GET", "nodes/{name}/trace/{route...}", TOKEN_VIEWER, ask_history, .is_slow = true},
    {"POST", "nodes/{name}/trace/{route...}", TOKEN_VIEWER, ask_history, BODY_BYTES,
     .is_slow = true},
    {"PUT", "agent/history/{id}", TOKEN_AGENT, take_history_answer, .body = BODY_BYTES},
    {"POST", "agent/stalls", TOKEN_AGENT, take_stall, BODY_BYTES, .action = "stall.report"},
    {0},
};

static const struct chore chores[] = {
    {"stalls", SECOND / 2, tend_stalls},
    {"webhooks", SECOND / 2, webhooks_deliver},
    {0},
};

const struct area plans_area = {endpoints, chores, webhooks_measure};
