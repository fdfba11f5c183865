#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (3600 * SECOND)
#define DAY (86400 * SECOND)

/** For waits. Never negative: glibc's timed join spins for ever on an invalid time. */
static inline struct timespec timespec_of(int64_t time)
{
    return time < 0 ? (struct timespec){0} : (struct timespec){time / SECOND, time % SECOND};
}

static inline int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/** A signal ends the sleep early. */
static inline void clock_sleep(int64_t duration)
{
    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND}, NULL);
}
