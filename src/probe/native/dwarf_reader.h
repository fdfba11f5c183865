// Reading DWARF's encodings from memory that is known to be readable up to `end`.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/** After a failure it is at its end, and every read gives 0. */
struct dwarf_reader {
    uintptr_t at, end;
    bool has_failed;
};

static inline uint64_t dwarf_fail(struct dwarf_reader *in)
{
    in->at = in->end;
    in->has_failed = true;
    return 0;
}

/** The next `size` bytes, which it skips. */
static inline struct dwarf_reader dwarf_part(struct dwarf_reader *in, uint64_t size)
{
    if (size > in->end - in->at)
        size = dwarf_fail(in);
    in->at += size;
    return (struct dwarf_reader){in->at - size, in->at, in->has_failed};
}

static inline uint64_t dwarf_fixed(struct dwarf_reader *in, unsigned size)
{
    uint64_t value = 0;
    struct dwarf_reader part = dwarf_part(in, size);
    if (!part.has_failed)
        memcpy(&value, (const void *)part.at, size);
    return value;
}

static inline uint64_t dwarf_number(struct dwarf_reader *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63;) {
        uint64_t byte = dwarf_fixed(in, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
    }
    return dwarf_fail(in);
}

/** In one of the DW_EH_PE_ encodings. */
static inline uint64_t dwarf_pointer(struct dwarf_reader *in, uint8_t encoding)
{
    uint64_t base = (encoding & 0x70) == 0x10 ? in->at : 0;
    switch (encoding & 0x0f) {
    case 0x00:
    case 0x04:
    case 0x0c:
        return base + dwarf_fixed(in, 8);
    case 0x03:
        return base + dwarf_fixed(in, 4);
    case 0x0b:
        return base + (int32_t)dwarf_fixed(in, 4);
    default:
        return dwarf_fail(in);
    }
}
