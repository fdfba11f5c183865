#pragma once

#include "trace/times.h"

/** A mean or an estimate, as a time. */
static inline int64_t time_rounded(double time)
{
    return time_clamp(MAX(MIN(time + (time < 0 ? -0.5 : 0.5), 0x1p62), -0x1p62));
}
