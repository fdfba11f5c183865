#pragma once

#include <stdbool.h>
#include <string.h>

/** A range such as ProfilerStep#7 is the same thing in every step. */
static inline size_t size_without_number(const char *name)
{
    const char *sign = strrchr(name, '#');
    bool is_numbered = sign && sign[1] && !sign[1 + strspn(sign + 1, "0123456789")];
    return is_numbered ? (size_t)(sign - name) : strlen(name);
}
