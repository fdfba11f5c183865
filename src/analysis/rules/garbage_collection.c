// Python's collector holds the GIL, so a collection on any thread stops them all.
#include "analysis/rules/rule.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &evidence->episodes[ROLE_GC], &claim);
    struct finding *finding = finding_of_claim(inquiry, &garbage_collection_rule, evidence, &claim);
    if (!finding)
        return;
    finding->title = "Garbage collection pauses the job";
    say_claim(finding, evidence, &claim, "collection");
    SAY(finding, ": %s.", evidence_name(evidence, claim.worst.name));
    finding->advice =
        "Remove calls of gc.collect() from the loop, and make fewer objects with cycles. "
        "Call gc.freeze() after setup so that long-lived objects are not scanned, or "
        "gc.disable() and collect every few hundred steps, on all ranks at once.";
}

const struct rule garbage_collection_rule = {
    .name = "garbage_collection",
    .warning_share = 0.1,
    .examine = examine,
};
