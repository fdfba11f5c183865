// Building and parsing byte strings. Failures stick, so that callers check once, at the end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

#define VARINT_MAX_SIZE 10

/** A zeroed buffer is empty. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed; // memory ran out
};

/** Room for `size` more bytes, which the caller adds to buffer->size. NULL when out of memory. */
uint8_t *buffer_room(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_varint(struct buffer *buffer, uint64_t value);

// These add no NUL.
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

static inline void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/** With its NUL, as scan_text reads it. */
static inline void buffer_whole_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

/** The contents with a NUL after them, or "" if memory ran out. */
const char *buffer_string(struct buffer *buffer);

/** Leaves an empty buffer. */
void buffer_free(struct buffer *buffer);

/** `SCOPED(buffer) struct buffer body = {0};` */
static inline void scoped_buffer(struct buffer *buffer)
{
    buffer_free(buffer);
}

/** LEB128. Returns the byte after it. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    return out;
}

/** Maps 0, -1, 1, -2 ... to 0, 1, 2, 3 ... */
static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t code)
{
    return (int64_t)(code >> 1 ^ -(code & 1));
}

/** Bytes being parsed. Reading past the end gives zeros, "" or nothing, and sets `failed`. */
struct scanner {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline uint64_t scan_varint(struct scanner *scanner)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && scanner->left; shift += 7) {
        uint8_t byte = *scanner->next++;
        scanner->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    scanner->failed = true;
    return 0;
}

/** A varint, which must not exceed `limit`. */
static inline uint64_t scan_at_most(struct scanner *scanner, uint64_t limit)
{
    uint64_t value = scan_varint(scanner);
    scanner->failed |= value > limit;
    return value > limit ? 0 : value;
}

struct scanner scan_bytes(struct scanner *scanner, uint64_t size);

/** Text that ends with a NUL; it points into the scanned bytes. */
const char *scan_text(struct scanner *scanner);
