// The summary of a trace as one screen of text, put together from its tables.
#pragma once

#include "base/bytes.h"
#include "trace/trace.h"

struct error *screen_render(const struct trace *trace, size_t width, struct buffer *out);
