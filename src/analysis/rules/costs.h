// Listing what costs most, as information.
#pragma once

#include "analysis/rules/rule.h"

/**
 * Adds a finding that lists the costliest calls among those that `counts`. Each has the GPU time
 * launched under it or, without a GPU, the main thread's time; what lies under another such call is
 * that one's. NULL if there are none.
 */
struct finding *list_costliest(struct inquiry *inquiry, struct evidence *evidence,
                               const struct rule *rule,
                               bool (*counts)(const struct evidence *, const struct call *));
