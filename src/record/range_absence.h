// Why no capture range came.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "wire/range.h"
#include "wire/settings.h"

/** Zeroed, it knows nothing. */
struct range_absence {
    char seen[WIRE_RANGE_SEEN_SIZE];
    bool hears_callbacks;
};

void range_absence_note(struct range_absence *absence, const struct wire_range *marks);

struct error *range_absence_explain(const struct range_absence *absence,
                                    const struct wire_settings *settings, bool job_ended);
