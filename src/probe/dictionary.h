// Defining names once, by id. Any thread may call these; they return 0 once the dictionary is full.
#pragma once

#include <stddef.h>
#include <stdint.h>

/** Equal texts get the same id. Accepts NULL. */
uint32_t dictionary_text(const char *text);

/** A new entry of `size` bytes, to be filled through *bytes before its id is used. */
uint32_t dictionary_add(size_t size, void **bytes);

void dictionary_begin_capture(void);
