// Matrix products and convolutions that run on the ordinary cores.
#include "analysis/rules/rule.h"
#include "base/words.h"

// A cautious guess: Tensor Cores have at least twice the peak rate.
#define SPEEDUP 2

static bool lacks_tensor_cores(const struct evidence *evidence)
{
    VECTOR_EACH (id, &evidence->trace->parts.items[evidence->process].devices)
        if (CONTAINS(evidence->trace->devices.items[*id].name, "GTX", "Tesla K", "Tesla M",
                     "Tesla P", "Quadro K", "Quadro M", "Quadro P", "TITAN X", "MI50", "MI60"))
            return true;
    return false;
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    if (lacks_tensor_cores(evidence))
        return;
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->slow_compute, &evidence->slow_products, &claim);
    struct finding *finding = finding_of_claim(inquiry, &tensor_cores_rule, evidence, &claim);
    if (!finding)
        return;
    finding->lost -= claim.total / SPEEDUP;
    finding->title = "Matrix products run off the Tensor Cores";
    SAY(finding, "%s without Tensor Cores: %s, of which half is counted as lost. Above all %s",
        RATE(evidence, claim.count, "matrix kernel"),
        TIME(claim.total / evidence_periods(evidence)), KERNEL(evidence->trace, claim.usual.name));
    say_operator(finding, evidence, claim.usual.op);
    SAY(finding, ".");
    finding->advice =
        "Use torch.autocast with bfloat16 or float16 or, from Ampere on, allow TF32 with "
        "torch.set_float32_matmul_precision(\"high\"). Keep sizes multiples of 8, and "
        "convolutions channels_last.";
}

const struct rule tensor_cores_rule = {
    .name = "tensor_cores",
    .warning_share = 0.1,
    .examine = examine,
};
