#pragma once

#include <stddef.h>

/**
 * About how many values a JSON text has, and never fewer. Jansson has no limit of its own, and
 * takes up to 250 bytes for a value that is written in 3.
 */
size_t json_count_values(const char *text, size_t size);
