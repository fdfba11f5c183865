// A gradient norm that spikes, or is not a number.
#include "analysis/rules/series.h"
#include "base/words.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    const struct trace *trace = evidence->trace;
    const char *boundary =
        trace_text_arg(trace, trace->processes.items[evidence->process].args, "step_boundary");
    struct series series = {
        .rule = &grad_norm_rule,
        .arg = "grad_norm",
        .noun = "gradient norm",
        .functions = WORDS("clip_grad_norm", "get_total_norm", "_get_total_norm"),
        .spike_ratio = 5,
        // A scaler raises its scale until gradients overflow, and skips that step.
        .may_overflow = boundary && CONTAINS(boundary, "GradScaler"),
        .broken_title = "The gradient norm is NaN or infinite",
        .broken_advice =
            "Clipping by such a norm spoils every gradient: skip the update, or pass "
            "error_if_nonfinite=True. Find the operator with torch.autograd.detect_anomaly().",
        .spike_title = "The gradient norm spikes",
        .spike_advice = "Look at that step's batch. If spikes recur, lower the learning rate or "
                        "warm up for longer.",
    };
    examine_series(inquiry, evidence, &series);
}

const struct rule grad_norm_rule = {
    .name = "grad_norm",
    .examine = examine,
};
