#include "process/line_table.h"

#include <stdbool.h>

// Lines are unsigned so that a damaged table wraps around instead of overflowing.

/** Pairs of (bytes to advance, lines to advance). */
static uint32_t find_in_lnotab(const unsigned char *table, size_t size, uint32_t line,
                               uint32_t offset)
{
    uint64_t address = 0;
    for (size_t i = 0; i + 1 < size && (address += table[i]) <= offset; i += 2)
        line += (int8_t)table[i + 1];
    return line;
}

/** Pairs of (length of a range, its line relative to the last); -128 means no line. */
static uint32_t find_in_ranges(const unsigned char *table, size_t size, uint32_t first_line,
                               uint32_t offset)
{
    uint64_t end = 0;
    uint32_t line = first_line;
    for (size_t i = 0; i + 1 < size; i += 2) {
        bool has_line = (int8_t)table[i + 1] != INT8_MIN;
        line += has_line ? (int8_t)table[i + 1] : 0;
        if ((end += table[i]) > offset)
            return has_line ? line : first_line;
    }
    return first_line;
}

static uint32_t read_line_delta(const unsigned char *byte, const unsigned char *end)
{
    uint32_t value = 0;
    for (unsigned shift = 0; byte < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*byte & 63) << shift;
        if (!(*byte++ & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

enum location_form {
    ONE_LINE_FIRST = 10, // this and the next two advance by 0, 1 and 2 lines
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15,
};

/** Entries whose first byte alone has its top bit set, and holds the form and the length. */
static uint32_t find_in_locations(const unsigned char *table, size_t size, uint32_t first_line,
                                  uint32_t offset)
{
    uint64_t end = 0;
    uint32_t line = first_line;
    for (size_t i = 0; i < size; i++) {
        if (!(table[i] & 128))
            continue;
        unsigned form = table[i] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_line_delta(table + i + 1, table + size);
        else if (form >= ONE_LINE_FIRST && form < NO_COLUMNS)
            line += form - ONE_LINE_FIRST;
        if ((end += ((table[i] & 7) + 1) * 2) > offset)
            return form == NO_LOCATION ? first_line : line;
    }
    return first_line;
}

uint32_t line_table_find(int python_minor, const unsigned char *table, size_t size,
                         uint32_t first_line, uint32_t offset)
{
    if (python_minor < 10)
        return find_in_lnotab(table, size, first_line, offset);
    if (python_minor == 10)
        return find_in_ranges(table, size, first_line, offset);
    return find_in_locations(table, size, first_line, offset);
}
