// Protocol Buffers' wire format, appended to a buffer.
#pragma once

#include "base/bytes.h"

void protobuf_integer(struct buffer *out, int field, uint64_t value);
void protobuf_fixed64(struct buffer *out, int field, uint64_t value);
void protobuf_double(struct buffer *out, int field, double value);

/** Bytes that are not UTF-8 are replaced. */
void protobuf_text(struct buffer *out, int field, const char *text);

/** Begins a message or a packed list. The result is for protobuf_end. */
size_t protobuf_begin(struct buffer *out, int field);
void protobuf_end(struct buffer *out, size_t begun);
