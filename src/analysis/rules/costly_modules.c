// The nn.Modules that cost most, as information.
#include "analysis/rules/costs.h"

static bool is_module(const struct evidence *evidence, const struct call *call)
{
    (void)evidence;
    return call->kind == EVENT_MODULE;
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    struct finding *finding = list_costliest(inquiry, evidence, &costly_modules_rule, is_module);
    if (!finding)
        return;
    finding->title = "The costliest modules";
    finding->advice = "Optimise these first; 'gputap stats -r modules' lists them all.";
}

const struct rule costly_modules_rule = {
    .name = "costly_modules",
    .examine = examine,
};
