// torch.compile or Triton compiles while the job should be running.
#include "analysis/rules/rule.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &evidence->episodes[ROLE_COMPILE], &claim);
    struct finding *finding = finding_of_claim(inquiry, &recompilation_rule, evidence, &claim);
    if (!finding)
        return;
    finding->severity = SEVERITY_BY_SHARE; // even one is no accident
    finding->title = "Recompilation stalls the job";
    say_claim(finding, evidence, &claim, "compilation");
    SAY(finding, ".");
    finding->advice =
        "Unless this is warm-up, run with TORCH_LOGS=recompiles to see which guard fails. "
        "Pad inputs to a few shapes or mark them with torch._dynamo.mark_dynamic, and pass "
        "Python numbers that change as tensors.";
}

const struct rule recompilation_rule = {
    .name = "recompilation",
    .warning_share = 0.05,
    .examine = examine,
};
