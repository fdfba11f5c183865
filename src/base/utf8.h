#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/bytes.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/** The size of the character at `text`, which ends with a NUL; 0 if the bytes are not UTF-8. */
size_t utf8_decode(const char *text, uint32_t *code);

/** Appends about `limit` bytes of `text` at most, with U+FFFD for each bad byte, and a NUL. */
void utf8_append_repaired(struct buffer *buffer, const char *text, size_t limit);
