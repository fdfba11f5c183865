// A loss that spikes, or is not a number.
#include "analysis/rules/series.h"
#include "base/words.h"

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    struct series series = {
        .rule = &loss_rule,
        .arg = "loss",
        .noun = "loss",
        .functions = WORDS("backward"),
        .spike_ratio = 2,
        .broken_title = "The loss is NaN or infinite",
        .broken_advice =
            "Go back to a checkpoint from before it, and find the first such value with "
            "torch.autograd.detect_anomaly(). Usual causes: a bad sample, log or division "
            "of 0, float16 overflow, too high a learning rate.",
        .spike_title = "The loss spikes",
        .spike_advice = "Look at that step's batch. If spikes recur, clip gradients or lower the "
                        "learning rate.",
    };
    examine_series(inquiry, evidence, &series);
}

const struct rule loss_rule = {
    .name = "loss",
    .examine = examine,
};
