#include "base/words.h"

#include <stdint.h>

#define PAIRS 4096

/** The same for both cases of a letter. */
static unsigned pair_at(const char *text)
{
    return (text[0] & 31) << 7 ^ (text[1] & 31) << 2 ^ (text[1] >> 6 & 1);
}

bool contains_any(const char *text, const char *const *words)
{
    // strcasestr is slow, and most words have two letters in a row that the text has not.
    uint64_t seen[PAIRS / 64] = {0};
    for (const char *at = text; at[0] && at[1]; at++)
        seen[pair_at(at) / 64] |= UINT64_C(1) << pair_at(at) % 64;
    for (; *words; words++) {
        const char *at = *words;
        while (at[0] && at[1] && seen[pair_at(at) / 64] >> pair_at(at) % 64 & 1)
            at++;
        if ((!at[0] || !at[1]) && strcasestr(text, *words))
            return true;
    }
    return false;
}

bool is_listed(const char *text, size_t size, const char *list)
{
    if (!size || memchr(text, ' ', size))
        return false;
    for (const char *at = list; (at = strchr(at, *text)) && *at; at++)
        if ((at == list || at[-1] == ' ') && strncmp(at, text, size) == 0 &&
            (!at[size] || at[size] == ' '))
            return true;
    return false;
}
