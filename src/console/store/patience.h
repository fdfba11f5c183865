// How long a store may keep a request waiting before it counts as out of reach.
#pragma once

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"

#define STORE_TIMEOUT_VARIABLE "GPUTAP_STORE_TIMEOUT"

/** In seconds. 0 if the variable is wrong. */
static inline int store_patience(void)
{
    const char *text = getenv(STORE_TIMEOUT_VARIABLE);
    if (!text || !*text)
        return 20;
    char *end;
    long seconds = strtol(text, &end, 10);
    return *end || seconds < 1 || seconds > 3600 ? 0 : (int)seconds;
}

static inline struct error *store_check_patience(void)
{
    if (store_patience())
        return NULL;
    return error_new(ERROR_USAGE, STORE_TIMEOUT_VARIABLE " is wrong; give seconds, from 1 to 3600");
}
