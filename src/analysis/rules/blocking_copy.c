// A copy or set for which the host waits, or which the computation waits for.
#include "analysis/rules/rule.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->exposed, &evidence->pinned_copies, &claim);
    int64_t copying = claim.total;
    claim_from(&evidence->starved, &evidence->copy_waits, &claim);
    struct finding *finding = finding_of_claim(inquiry, &blocking_copy_rule, evidence, &claim);
    if (!finding)
        return;
    int64_t periods = evidence_periods(evidence);
    finding->title = "Blocking copies hold up the GPU";
    SAY(finding,
        "%s of copying between host and GPU with no computation beside it, and %s of idle after "
        "%s. Above all %s",
        TIME(copying / periods), TIME((claim.total - copying) / periods),
        RATE(evidence, evidence->copy_waits.list.count, "blocking call"),
        evidence_name(evidence, claim.usual.name));
    say_operator(finding, evidence, claim.usual.op);
    SAY(finding, ".");
    finding->advice =
        "Copy from pinned memory with non_blocking=True (cudaMemcpyAsync, cudaMemsetAsync), "
        "on a stream of its own and a step ahead, so that it overlaps the computation.";
    say_copy_size(finding, &claim);
}

const struct rule blocking_copy_rule = {
    .name = "blocking_copy",
    .aliases = "cuda_memcpy_sync cuda_memset_sync",
    .warning_share = 0.1,
    .examine = examine,
};
