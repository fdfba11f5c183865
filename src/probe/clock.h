// wire_now for the hooks that run thousands of times a step. Reading the system's clock drains the
// processor's pipeline, so between readings 0.1 ms apart this counts the processor's ticks instead.
#pragma once

#include "probe/probe.h"

extern const struct probe_hooks clock_hooks;

struct tick_clock {
    _Atomic uint64_t scale;        // nanoseconds in 2^32 ticks; 0 while ticks are not counted
    _Atomic uint64_t set_at, span; // in ticks: when `offset` was taken, and how long it is good
    _Atomic int64_t offset;
};

extern struct tick_clock tick_clock;

static inline uint64_t clock_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

static inline int64_t clock_scaled(uint64_t ticks, uint64_t scale)
{
    return (unsigned __int128)ticks * scale >> 32;
}

/** Reads the system's clock, and sets ours by it. */
int64_t clock_set(uint64_t scale);

/** Runs up to 0.2 µs behind wire_now, so that setting it moves it forward. */
static inline int64_t clock_now(void)
{
    uint64_t scale = atomic_load_explicit(&tick_clock.scale, memory_order_acquire);
    if (!scale)
        return wire_now();
    uint64_t ticks = clock_ticks();
    if (ticks - atomic_load_explicit(&tick_clock.set_at, memory_order_acquire) >
        atomic_load_explicit(&tick_clock.span, memory_order_relaxed))
        return clock_set(scale);
    return clock_scaled(ticks, scale) +
           atomic_load_explicit(&tick_clock.offset, memory_order_relaxed);
}
