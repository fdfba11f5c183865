// CPython's tables from instructions to source lines, in the formats of 3.9, 3.10 and 3.11 onward.
#pragma once

#include <stddef.h>
#include <stdint.h>

/** The line of the instruction `offset` bytes into its code; `first_line` if the table has none. */
uint32_t line_table_find(int python_minor, const unsigned char *table, size_t size,
                         uint32_t first_line, uint32_t offset);
