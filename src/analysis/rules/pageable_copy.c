// A copy from or to pageable memory is staged by the driver: it is slow, and blocks the host.
#include "analysis/rules/rule.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->exposed, &evidence->pageable_copies, &claim);
    int64_t copying = claim.total;
    claim_from(&evidence->starved, &evidence->pageable_waits, &claim);
    struct finding *finding = finding_of_claim(inquiry, &pageable_copy_rule, evidence, &claim);
    if (!finding)
        return;
    int64_t periods = evidence_periods(evidence);
    finding->title = "Copies through pageable memory hold up the GPU";
    SAY(finding,
        "%s: %s of copying with no computation beside it, and %s of idle because the host was "
        "blocked. Above all %s",
        RATE(evidence, evidence->pageable_copies.list.count, "pageable copy"),
        TIME(copying / periods), TIME((claim.total - copying) / periods),
        evidence_name(evidence, claim.usual.name));
    say_operator(finding, evidence, claim.usual.op);
    SAY(finding, ".");
    finding->advice =
        "Pin the host's side (DataLoader(pin_memory=True), or tensor.pin_memory() once) "
        "and copy with non_blocking=True. Create constants on the GPU, once.";
    say_copy_size(finding, &claim);
}

const struct rule pageable_copy_rule = {
    .name = "pageable_copy",
    .aliases = "cuda_memcpy_async",
    .warning_share = 0.1,
    .examine = examine,
};
