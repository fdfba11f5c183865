// The summary of a trace as one screen of text, put together from its tables.
#pragma once

#include "analysis/summary/overview.h"
#include "base/bytes.h"

struct error *screen_render(const struct trace *trace, size_t width, struct buffer *out);

/** The same from an overview, which it fills as needed and leaves in another order. */
struct error *screen_render_overview(const struct trace *trace, struct overview *overview,
                                     size_t width, struct buffer *out);
