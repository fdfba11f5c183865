#include "import/repairs.h"

static const struct {
    const char *kind, *description;
} texts[REPAIR_COUNT] = {
    [REPAIR_CONTROL_BYTE] = {"control_byte", "raw control bytes in a text were kept"},
    [REPAIR_INVALID_UTF8] = {"invalid_utf8", "bytes that are not UTF-8 became U+FFFD"},
    [REPAIR_RAW_QUOTE] = {"raw_quote", "unescaped quotes were read as part of their text"},
    [REPAIR_RAW_BACKSLASH] = {"raw_backslash", "unescaped backslashes were read as written"},
    [REPAIR_NOT_A_NUMBER] = {"not_a_number", "NaN or Infinity, which JSON lacks, was accepted"},
    [REPAIR_COMMA] = {"comma", "a missing or extra comma was passed over"},
    [REPAIR_UNREADABLE] = {"unreadable", "an entry that could not be read was skipped"},
    [REPAIR_TRUNCATED] = {REPAIR_KIND_TRUNCATED, "the file is cut short; all before was kept"},
    [REPAIR_CHECKSUM] = {"checksum", "the gzip data is corrupt, so some values may be wrong"},
    [REPAIR_DAMAGED_TABLE] = {"damaged_table", "a table was read only up to its damage"},
    [REPAIR_TRAILING_DATA] = {"trailing_data", "what follows the end of the trace was ignored"},
    [REPAIR_BAD_TIMESTAMP] = {"bad_timestamp", "events with no usable time were set aside"},
    [REPAIR_ZERO_TIMESTAMP] = {"zero_timestamp", "events stamped with time 0 were set aside"},
    [REPAIR_BAD_DURATION] = {"bad_duration", "a negative or unusable duration became 0"},
    [REPAIR_UNMATCHED] = {"unmatched", "a begin with no end was left open, or a lone end dropped"},
    [REPAIR_OVERLAP] = {"overlap", "kernels overlap on one stream; all kept, the time counts once"},
    [REPAIR_CLOCK_SKEW] = {"clock_skew", "GPU work is stamped before its launch; it stays linked"},
    [REPAIR_CUT_STEP] = {"cut_step", "a step was cut short, and is marked incomplete"},
    [REPAIR_NO_RANK] = {"no_rank", "the file names no rank; it is kept as a process of its own"},
    [REPAIR_TOO_MANY_ARGS] = {"too_many_args", "events past the limit on arguments have none"},
    [REPAIR_NO_TRACE] = {"no_trace", "this file of the folder is no trace, and was passed over"},
};

void repairs_write(const struct repairs *repairs, const char *file, struct trace_writer *writer)
{
    for (int i = 0; i < REPAIR_COUNT; i++)
        if (repairs->of[i].count)
            trace_writer_repair(writer, &(struct trace_repair){.file = file,
                                                               .kind = texts[i].kind,
                                                               .description = texts[i].description,
                                                               .count = repairs->of[i].count,
                                                               .offset = repairs->of[i].offset});
}
