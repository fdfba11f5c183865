// Which step of one rank is the same iteration as a step of another.
#pragma once

#include "record/steps/step_log.h"

/** The index in `log` of step `index` of `other`, whose steps before that one must be known. */
size_t step_match(const struct step_log *log, const struct step_log *other, size_t index);
