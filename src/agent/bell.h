// How one thread ends another's wait. A bell is an eventfd.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/macros.h"

/** -1 on failure. */
static inline int bell_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static inline void bell_ring(int bell)
{
    eventfd_write(bell, 1);
}

/** Returns at once if it has rung since the last wait. */
static inline void bell_await(int bell, int64_t patience)
{
    poll(&(struct pollfd){bell, POLLIN, 0}, 1, (int)(MAX(patience, 0) / MILLISECOND + 1));
    eventfd_read(bell, &(eventfd_t){0});
}
