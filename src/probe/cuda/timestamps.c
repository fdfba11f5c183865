#include "probe/cuda/timestamps.h"

#include <stdlib.h>

#include "probe/cuda/cupti_library.h"
#include "wire/shared.h"

#define READING_ATTEMPTS 5
#define BASELINE INT64_C(2000000000) // long enough to measure a rate, short enough to follow NTP
#define WALL_TOLERANCE 1000000000    // no other clock comes this close to the time of day
#define WALL_STEP 20000              // more than a reading's error

struct reading {
    uint64_t theirs;
    int64_t ours;
};

static bool reads_counter, is_wall_clock;
static struct reading older, old, anchor;
static double rate;

static uint64_t read_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

static uint64_t read_wall_clock(void)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    return wall.tv_sec * UINT64_C(1000000000) + wall.tv_nsec;
}

// The quickest of a few attempts was not interrupted.
static int read_clocks(struct reading *reading)
{
    int64_t quickest = INT64_MAX;
    for (int i = 0; i < READING_ATTEMPTS; i++) {
        int64_t before = wire_now();
        uint64_t theirs = reads_counter ? read_counter() : 0;
        int result = reads_counter ? CUPTI_OK : cupti.cuptiGetTimestamp(&theirs);
        int64_t taken = wire_now() - before;
        if (result != CUPTI_OK)
            return result;
        if (taken < quickest) {
            quickest = taken;
            *reading = (struct reading){theirs, before + taken / 2};
        }
    }
    return CUPTI_OK;
}

int timestamps_begin(bool cycle_counter)
{
    reads_counter = cycle_counter;
    int result =
        cycle_counter ? cupti.cuptiActivityRegisterTimestampCallback(read_counter) : CUPTI_OK;
    if (result == CUPTI_OK)
        result = read_clocks(&anchor);
    is_wall_clock = llabs((int64_t)(read_wall_clock() - anchor.theirs)) < WALL_TOLERANCE;
    older = old = anchor;
    rate = 1;
    return result;
}

void timestamps_calibrate(void)
{
    struct reading now = anchor;
    if (read_clocks(&now) != CUPTI_OK)
        return;
    // The wall clock runs at our rate, so durations stay exact; but it can be set.
    if (is_wall_clock) {
        if (llabs(timestamps_convert(now.theirs) - now.ours) > WALL_STEP)
            anchor = now;
        return;
    }
    if (now.ours - old.ours > BASELINE) {
        older = old;
        old = now;
    }
    if (now.theirs > older.theirs)
        rate = (double)(now.ours - older.ours) / (double)(now.theirs - older.theirs);
    anchor = now;
}

int64_t timestamps_convert(uint64_t timestamp)
{
    return anchor.ours + (int64_t)((double)(int64_t)(timestamp - anchor.theirs) * rate);
}
