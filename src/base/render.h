// Tables as JSON, CSV and text, appended to a buffer.
#pragma once

#include "base/bytes.h"
#include "base/table.h"

/** An array of objects, one on each line. */
void render_json(const struct table *table, struct buffer *out);

/** The same array from several tables, of which only the last may be empty. */
void render_json_part(const struct table *table, bool is_first, bool is_last, struct buffer *out);

/** The table's first row, as an object. */
void render_json_object(const struct table *table, struct buffer *out);

/** With a header line. Text that a spreadsheet would run as a formula gets a quote. */
void render_csv(const struct table *table, struct buffer *out);

/** Without the header line. */
void render_csv_rows(const struct table *table, struct buffer *out);

struct text_layout {
    size_t width;    // the widest texts are cut to fit this many columns; 0 for no limit
    size_t max_rows; // 0 for all
    size_t indent;
};

/** Aligned columns, for people. Columns that hold nothing but nulls are left out. */
void render_text(const struct table *table, struct text_layout layout, struct buffer *out);

/** Text on lines of at most layout.width, all but the first of them indented. */
void render_paragraph(const char *text, struct text_layout layout, struct buffer *out);
