// A diagnosis, for people.
#pragma once

#include "base/bytes.h"
#include "base/table.h"

/** `width` is the terminal's, or 0. `in_full` shows every stack whole. */
void diagnosis_render(const struct table *diagnosis, size_t width, bool in_full,
                      struct buffer *out);
