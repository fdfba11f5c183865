#pragma once

#include <stdlib.h>
#include <string.h>

/** A variable of our environment; NULL if it is unset or empty. */
static inline const char *variable_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/** Looks for `size` bytes of a name in a list like environ, which may be NULL. NULL if unset. */
static inline const char *variable_among(char *const *entries, const char *name, size_t size)
{
    for (; entries && *entries; entries++)
        if (strncmp(*entries, name, size) == 0 && (*entries)[size] == '=')
            return *entries + size + 1;
    return NULL;
}
