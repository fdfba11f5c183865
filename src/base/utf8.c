#include "base/utf8.h"

size_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code &= 0x7f >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

void utf8_append_repaired(struct buffer *buffer, const char *text, size_t limit)
{
    size_t copied = 0, next = 0;
    while (text[next] && next < limit) {
        uint32_t code;
        size_t size = utf8_decode(text + next, &code);
        if (!size) {
            buffer_append(buffer, text + copied, next - copied);
            buffer_append(buffer, UTF8_REPLACEMENT, sizeof(UTF8_REPLACEMENT) - 1);
            copied = ++next;
        }
        next += size;
    }
    buffer_append(buffer, text + copied, next - copied);
    buffer_append(buffer, "", 1);
}
