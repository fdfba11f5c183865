// For parsers of text, whose words a fuzzer would take very long to spell by chance.
#pragma once

#include "base/bytes.h"
#include "base/macros.h"

/** Appends the input, in which the bytes 0x80 to 0xbf stand for the phrases of an array. */
#define SPELL_OUT(out, data, size, phrases) spell_out(out, data, size, phrases, COUNT_OF(phrases))

static inline char *spell_out(struct buffer *out, const uint8_t *data, size_t size,
                              const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < size; i++)
        if (data[i] >> 6 == 2)
            buffer_text(out, phrases[data[i] % count]);
        else
            buffer_append(out, &data[i], 1);
    return (char *)buffer_string(out);
}
