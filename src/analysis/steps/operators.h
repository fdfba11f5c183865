// Each step's time inside operators, which is its compute where there is no GPU.
#pragma once

#include "analysis/activity.h"
#include "analysis/gpu/busy_time.h"

struct step_operators {
    struct cover all, backward;
};

/** Fills zeroed `rows`, one for each of the activity's steps. Reads the process's operators. */
struct error *step_operators_read(const struct trace *trace, uint32_t process,
                                  struct step_operators *rows);
