// The values that options take. `option` is the option's name, for messages.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/** 500ms, 2s, 5m, 1h, 7d, or a bare number of seconds; above zero. The result is in nanoseconds. */
struct error *parse_time(const char *option, const char *text, int64_t *out);

/** The same, or 0 in any unit, which is how nsys turns an option off. */
struct error *parse_time_or_zero(const char *option, const char *text, int64_t *out);

/** 500ns, 80us, 1ms, 2s, or a bare number of nanoseconds; may be zero. */
struct error *parse_short_time(const char *option, const char *text, int64_t *out);

/** The index of `text` in `choices`, which are parted by bars. Case does not matter. */
struct error *parse_choice(const char *option, const char *text, const char *choices, int *out);

/** sigterm, TERM or 15; none is 0. */
struct error *parse_signal(const char *option, const char *text, int *out);

/** 500KB, 20MB, 1.5MiB, or a bare number of bytes; above zero and up to `most_mb` MB. */
struct error *parse_size(const char *option, const char *text, size_t most_mb, size_t *out);

struct error *parse_rank(const char *option, const char *text, int32_t *out);

struct error *parse_count(const char *option, const char *text, size_t minimum, size_t *out);

/** MODULE:FUNCTION, for --step-entry. */
struct error *check_step_entry(const char *text);
