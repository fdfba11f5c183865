// The latest reading of each counter. It holds until the next, so a window or file begins with it.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "trace/model.h"

struct readings {
    VECTOR(struct event) events;
    struct map numbers; // from 1, by track and symbol
};

void readings_note(struct readings *readings, const struct event *reading);

/** Leaves it empty, and fit for use. */
void readings_free(struct readings *readings);
