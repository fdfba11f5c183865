// Saving so often that no step stands out for it. An occasional save is a slow step.
#include "analysis/rules/routine.h"
#include "analysis/rules/rule.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    struct suspects *saves = &evidence->episodes[ROLE_CHECKPOINT];
    const char *caveat = keep_routine(evidence, saves);
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, saves, &claim);
    struct finding *finding = finding_of_claim(inquiry, &checkpoint_rule, evidence, &claim);
    if (!finding)
        return;
    finding->title = "Saving checkpoints holds up the job";
    say_claim(finding, evidence, &claim, "save");
    SAY(finding, "%s.", caveat);
    finding->advice =
        "Save less often, or in the background with torch.distributed.checkpoint.async_save.";
}

const struct rule checkpoint_rule = {
    .name = "checkpoint",
    .warning_share = 0.1,
    .examine = examine,
};
