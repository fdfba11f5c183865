// Long stretches in which the GPU has nothing to run, and which no other rule explains.
#include "analysis/rules/gaps.h"
#include "analysis/rules/rule.h"

static void list_long(struct evidence *evidence, const struct spans *pool, struct suspects *gaps)
{
    VECTOR_EACH (span, &pool->list) {
        // What other rules left of a long gap may be short.
        const struct span *whole =
            &evidence->idle.list.items[spans_after(&evidence->idle, span->start)];
        if (span_length(*whole) >= LONG_GAP)
            evidence_note(evidence, gaps,
                          (struct suspect){.span = *span, .limit = span_length(*span)});
    }
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    if (!evidence->has_gpu)
        return;
    SCOPED(suspects) struct suspects starved = {0};
    SCOPED(suspects) struct suspects queued = {0};
    list_long(evidence, &evidence->starved, &starved);
    list_long(evidence, &evidence->queued, &queued);
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &starved, &claim);
    int64_t by_host = claim.total;
    claim_from(&evidence->queued, &queued, &claim);
    struct finding *finding = finding_of_claim(inquiry, &gpu_gaps_rule, evidence, &claim);
    if (!finding)
        return;
    say_claim(finding, evidence, &claim, "long gap");
    SAY(finding, ".");
    if (by_host < claim.total / 2) {
        finding->title = "GPU gaps: work has been launched, and does not start";
        finding->advice =
            "Its stream waits for an event, or the GPU runs work that the trace lacks: "
            "another process's, or what was launched before the recording.";
        return;
    }
    set_scene(finding, evidence, &claim);
    finding->title = "GPU gaps: the GPU idles while the host does something else";
    finding->advice =
        evidence->steps.rows.count
            ? "Move that work off the launching thread or onto the GPU, or do it less often."
            : "If this is start-up or waiting for requests, record under steady load. Otherwise "
              "move that work off the launching thread or onto the GPU.";
}

const struct rule gpu_gaps_rule = {
    .name = "gpu_gaps",
    .warning_share = 0.15,
    .examine = examine,
    .explain = explain_scene,
};
