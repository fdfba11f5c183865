#pragma once

#include <stddef.h>
#include <stdint.h>

/** Writes two lower-case digits for each byte, then a NUL. Returns `out`. */
static inline char *hex_spell(const uint8_t *bytes, size_t size, char *out)
{
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        out[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    out[2 * size] = '\0';
    return out;
}
