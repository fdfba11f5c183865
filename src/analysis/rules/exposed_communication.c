// Collectives with no computation beside them.
#include "analysis/rules/rule.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->exposed, &evidence->collectives, &claim);
    if (evidence->has_gpu) // Gloo's leave it idle
        claim_from(&evidence->starved, &evidence->episodes[ROLE_COLLECTIVE], &claim);
    struct finding *finding =
        finding_of_claim(inquiry, &exposed_communication_rule, evidence, &claim);
    if (!finding)
        return;
    finding->title = "Communication is exposed: no computation overlaps it";
    // Not "costing": late_rank may take part of it.
    say_claim_as(finding, evidence, &claim, "collective", "exposed for");
    const struct trace *trace = evidence->trace;
    if (evidence->activity->calls.tree.items[claim.usual.op].symbol == claim.usual.name) {
        SAY(finding, "; above all %.80s", evidence_name(evidence, claim.usual.name));
    } else {
        SAY(finding, "; above all %s", KERNEL(trace, claim.usual.name));
        say_operator(finding, evidence, claim.usual.op);
    }
    SAY(finding, ".");
    if (!evidence->has_gpu && !evidence->computes) {
        finding->severity = SEVERITY_INFO;
        SAY(finding, " The trace shows no computation at all, so it may have been overlapped.");
    }
    finding->advice =
        "Overlap it (async_op=True and wait later, DDP's bucket_cap_mb, FSDP's prefetch), or "
        "send less: no_sync() while accumulating, bf16 gradients, a larger batch per rank. "
        "NCCL_DEBUG=INFO shows whether NVLink and RDMA are in use.";
}

static struct error *explain(const struct trace *trace, struct finding *finding)
{
    if (trace->processes.count == 1)
        SAY(finding, " It includes waiting for other ranks; add their traces to find a late one.");
    return NULL;
}

const struct rule exposed_communication_rule = {
    .name = "exposed_communication",
    .warning_share = 0.15,
    .examine = examine,
    .explain = explain,
};
