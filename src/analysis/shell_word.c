#include "analysis/shell_word.h"

void print_shell_word(struct buffer *out, const char *word, size_t size)
{
    bool is_plain = size && strspn(word, IDENTIFIER "-./=:,+@") >= size;
    buffer_text(out, is_plain ? " " : " '");
    for (size_t i = 0; i < size; i++)
        if (word[i] == '\'')
            buffer_text(out, "'\\''");
        else
            buffer_append(out, (unsigned char)word[i] < ' ' || word[i] == 0x7f ? "?" : &word[i], 1);
    buffer_text(out, is_plain ? "" : "'");
}
