// What was wrong with one imported file: a count and the first place of each kind of damage.
#pragma once

#include "trace/writer.h"

enum repair {
    REPAIR_CONTROL_BYTE,
    REPAIR_INVALID_UTF8,
    REPAIR_RAW_QUOTE,
    REPAIR_RAW_BACKSLASH,
    REPAIR_NOT_A_NUMBER,
    REPAIR_COMMA,
    REPAIR_UNREADABLE,
    REPAIR_TRUNCATED,
    REPAIR_CHECKSUM,
    REPAIR_DAMAGED_TABLE,
    REPAIR_TRAILING_DATA,
    REPAIR_BAD_TIMESTAMP,
    REPAIR_ZERO_TIMESTAMP,
    REPAIR_BAD_DURATION,
    REPAIR_UNMATCHED,
    REPAIR_OVERLAP,
    REPAIR_CLOCK_SKEW,
    REPAIR_CUT_STEP,
    REPAIR_NO_RANK,
    REPAIR_TOO_MANY_ARGS,
    REPAIR_NO_TRACE,
    REPAIR_COUNT,
};

/** A zeroed one is empty. */
struct repairs {
    struct {
        uint64_t count;
        int64_t offset;
    } of[REPAIR_COUNT];
};

static inline void repairs_add(struct repairs *repairs, enum repair kind, int64_t offset)
{
    if (!repairs->of[kind].count++ || offset < repairs->of[kind].offset)
        repairs->of[kind].offset = offset;
}

void repairs_write(const struct repairs *repairs, const char *file, struct trace_writer *writer);
