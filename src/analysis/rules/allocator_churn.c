// Memory comes from the driver, and not from a cache.
#include "analysis/rules/rule.h"

// Fewer calls than this set something up.
#define FEWEST_CALLS 4

/** Whether memory is given back and asked for again, as opposed to the first allocations. */
static bool recurs(const struct evidence *evidence, const struct claim *claim)
{
    if (evidence->steps.rows.count > 2)
        return claim->count > 1;
    return claim->count >= FEWEST_CALLS && claim->worst_cost < claim->total / 4;
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &evidence->episodes[ROLE_ALLOCATION], &claim);
    if (!evidence->has_gpu)
        return;
    struct finding *finding = finding_of_claim(inquiry, &allocator_churn_rule, evidence, &claim);
    if (!finding)
        return;
    say_claim(finding, evidence, &claim, "call");
    SAY(finding, "; above all %s", evidence_name(evidence, claim.usual.name));
    say_operator(finding, evidence, claim.usual.op);
    SAY(finding, ".");
    if (!recurs(evidence, &claim)) {
        finding->severity = SEVERITY_INFO;
        finding->title = "First allocations hold up the GPU";
        finding->advice = "A few long calls are the mark of start-up: CUDA and its libraries set "
                          "themselves up in them. Record after warm-up to see the steady state.";
        return;
    }
    finding->title = "Allocator churn: the GPU idles while the driver allocates and frees memory";
    finding->advice = "Remove torch.cuda.empty_cache() from the loop, and reuse pinned buffers. If "
                      "sizes vary or memory is nearly full, set "
                      "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True or use a smaller batch.";
}

const struct rule allocator_churn_rule = {
    .name = "allocator_churn",
    .warning_share = 0.1,
    .examine = examine,
};
