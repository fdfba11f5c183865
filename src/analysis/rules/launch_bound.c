// The GPU finishes each kernel before the host has launched the next.
#include "analysis/rules/gaps.h"
#include "analysis/rules/rule.h"

#define FEWEST_GAPS 10 // in a step

/** The user's line, or a library's, whose launches end the most idle time. */
static uint32_t costliest_line(const struct evidence *evidence, const struct suspects *gaps)
{
    SCOPED(map) struct map cost_by_line = {0};
    const struct call *tree = evidence->activity->calls.tree.items;
    uint64_t most = 0;
    struct origin costliest = {0};
    VECTOR_EACH (gap, &gaps->list) {
        uint32_t line = tree[gap->origin.python].users_site;
        uint64_t *cost =
            gap->origin.site ? map_slot(&cost_by_line, line ? line : gap->origin.site) : NULL;
        if (cost && (*cost += gap->limit) > most) {
            most = *cost;
            costliest = gap->origin;
        }
    }
    return calls_line_of(&evidence->activity->calls, evidence->trace, costliest);
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(suspects) struct suspects gaps = {0};
    VECTOR_EACH (gap, &evidence->gaps.list)
        if (gap->limit < LONG_GAP)
            evidence_note(evidence, &gaps, *gap);
    if (gaps.list.count < FEWEST_GAPS * (size_t)evidence_periods(evidence))
        return;
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &gaps, &claim);
    struct finding *finding = finding_of_claim(inquiry, &launch_bound_rule, evidence, &claim);
    if (!finding)
        return;
    finding->line = costliest_line(evidence, &gaps);
    finding->title = "Launch-bound: many small kernels finish faster than the host launches them";
    SAY(finding, "The GPU waited for %s, %s on average, while its kernels average %s.",
        RATE(evidence, claim.count, "late launch"), TIME(claim.total / claim.count),
        TIME(evidence->kernel_time / MAX(evidence->kernel_count, 1)));
    const struct trace *trace = evidence->trace;
    if (trace->parts.items[evidence->process].kinds & KIND_BIT(EVENT_PYTHON) &&
        !finding->subject->overhead)
        SAY(finding, " Tracing Python slows the host, so this is an upper bound.");
    finding->advice =
        "Launch fewer, larger kernels: CUDA graphs (torch.compile(mode=\"reduce-overhead\")), "
        "fusion by torch.compile, a fused optimizer, batched operations in place of Python "
        "loops, or a larger batch.";
}

const struct rule launch_bound_rule = {
    .name = "launch_bound",
    .warning_share = 0.2,
    .examine = examine,
};
