// Some of a table's columns, as text.
#pragma once

#include "base/render.h"

/** Like render_text, with only the columns in `headings`, parted by commas; NULL for all. */
void render_view(const struct table *table, const char *headings, struct text_layout layout,
                 struct buffer *out);
