// For commands that users copy into a POSIX shell.
#pragma once

#include "base/bytes.h"

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/** A space, then the word. Control characters, which a terminal acts on, become '?'. */
void print_shell_word(struct buffer *out, const char *word, size_t size);
