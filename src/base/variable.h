#pragma once

#include <stdlib.h>

/** A variable of our environment; NULL if it is unset or empty. */
static inline const char *variable_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
