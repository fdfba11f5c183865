// Lanes and their levels as derived blobs. What is read is untrusted: whatever decodes has ids and
// times that are safe to use.
#pragma once

#include "analysis/timeline/slices.h"
#include "trace/derived.h"

#define STORED_VERSION 4

static inline struct derived_key page_key(uint64_t blob)
{
    return (struct derived_key){"timeline page", STORED_VERSION, blob};
}

static inline struct derived_key directory_key(uint64_t part)
{
    return (struct derived_key){"timeline lanes", STORED_VERSION, part};
}

/** `slices` are sorted by row. Sets the page's times. */
void page_encode(const struct lane *lane, int level, const struct slices *slices, struct page *page,
                 struct buffer *out);

/** Appends to `slices`. False if the bytes are damaged or memory ran out. */
bool page_decode(const struct lane *lane, int level, const struct page *page, struct scanner bytes,
                 struct slices *slices);

/** Fills empty `lanes`. False if the bytes are damaged or memory ran out. */
bool directory_decode(const struct trace *trace, struct scanner bytes, struct lanes *lanes);

struct error *directory_put(const struct trace *trace, const struct lanes *lanes);

/** Leaves `lanes` empty unless a sound directory is *found. */
struct error *directory_get(const struct trace *trace, struct lanes *lanes, bool *found);

static inline void buffer_real(struct buffer *out, double value)
{
    buffer_append(out, &value, sizeof(value));
}

/** Fails the scanner for what is not a finite number. */
static inline double scan_real(struct scanner *in)
{
    double value = 0;
    struct scanner bytes = scan_bytes(in, sizeof(value));
    if (bytes.left == sizeof(value))
        memcpy(&value, bytes.next, sizeof(value));
    in->failed |= __builtin_isinf(value) != 0; // NaN is a counter's gap
    return value;
}
