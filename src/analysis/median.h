#pragma once

#include <stddef.h>
#include <stdint.h>

/** Reorders the values, of which there is at least one. Between two, their mean. */
int64_t median_of(int64_t *values, size_t count);
