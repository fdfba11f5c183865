// The user's own functions that cost most, as information.
#include "analysis/calls/waits.h"
#include "analysis/places.h"
#include "analysis/rules/costs.h"

static bool is_users_function(const struct evidence *evidence, const struct call *call)
{
    return call->kind == EVENT_PYTHON && call->layer == LAYER_OWN_PYTHON &&
           is_users_place(&evidence->trace->symbols.items[call->symbol]);
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    // Such a function may be blocked, and cost nothing.
    if (!evidence->has_gpu &&
        silent_call(evidence->trace, &evidence->activity->calls, evidence->main_track))
        return;
    struct finding *finding =
        list_costliest(inquiry, evidence, &costly_functions_rule, is_users_function);
    if (!finding)
        return;
    finding->title = "The costliest functions of your own code";
    finding->advice = "Optimise these first; 'gputap stats -r python' lists them all.";
}

const struct rule costly_functions_rule = {
    .name = "costly_functions",
    .examine = examine,
};
