// Looking for words in a name.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "base/vector.h"

typedef VECTOR(const char *) word_list;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/** In any letter case. */
#define CONTAINS(text, ...) contains_any(text, WORDS(__VA_ARGS__))

/** None of the words is empty. */
#define STARTS_WITH(text, ...) starts_with_any(text, WORDS(__VA_ARGS__))

bool contains_any(const char *text, const char *const *words);

static inline bool starts_with_any(const char *text, const char *const *words)
{
    while (*words && (*text != **words || strncmp(text, *words, strlen(*words)) != 0))
        words++;
    return *words;
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool ends_with(const char *text, const char *end)
{
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

/** What follows the first `phrase`, or NULL. Accepts a NULL text. */
static inline const char *text_after(const char *text, const char *phrase)
{
    const char *found = text ? strstr(text, phrase) : NULL;
    return found ? found + strlen(phrase) : NULL;
}

/** Whether the first `size` bytes of `text` are one of the words in a list parted by spaces. */
bool is_listed(const char *text, size_t size, const char *list);
