#pragma once

#include <stdint.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

/** For names and pauses, never for secrets: it does not wait for the kernel to have entropy. */
static inline uint64_t random_number(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof(number), GRND_NONBLOCK) == sizeof(number))
        return number;
    return clock_read(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
}
