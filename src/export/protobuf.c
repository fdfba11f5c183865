#include "export/protobuf.h"

#include <endian.h>

#include "base/utf8.h"

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_SIZED,
};

static void put_tag(struct buffer *out, int field, enum wire_type type)
{
    buffer_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_integer(struct buffer *out, int field, uint64_t value)
{
    put_tag(out, field, WIRE_VARINT);
    buffer_varint(out, value);
}

void protobuf_fixed64(struct buffer *out, int field, uint64_t value)
{
    put_tag(out, field, WIRE_FIXED64);
    uint64_t little = htole64(value);
    buffer_append(out, &little, sizeof(little));
}

void protobuf_double(struct buffer *out, int field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    protobuf_fixed64(out, field, bits);
}

void protobuf_text(struct buffer *out, int field, const char *text)
{
    size_t begun = protobuf_begin(out, field);
    utf8_append_repaired(out, text, SIZE_MAX / 2);
    out->size -= !out->failed; // its NUL
    protobuf_end(out, begun);
}

size_t protobuf_begin(struct buffer *out, int field)
{
    put_tag(out, field, WIRE_SIZED);
    buffer_varint(out, 0); // most sizes fit this one byte
    return out->size;
}

void protobuf_end(struct buffer *out, size_t begun)
{
    if (out->failed || !buffer_room(out, VARINT_MAX_SIZE))
        return;
    uint8_t digits[VARINT_MAX_SIZE];
    size_t size = out->size - begun, count = varint_put(digits, size) - digits;
    if (count > 1)
        memmove(out->data + begun + count - 1, out->data + begun, size);
    memcpy(out->data + begun - 1, digits, count);
    out->size += count - 1;
}
