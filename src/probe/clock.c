#include "probe/clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define SPAN 100000
#define CALIBRATION_TIME 5000000
#define SLOWEST_READING 150 // a longer one was interrupted, or missed the cache
#define SLOWNESS 2000       // one part in so many: the most by which NTP trims a clock's rate

struct tick_clock tick_clock;

/** The system's clock, with the ticks on either side of it. */
struct reading {
    uint64_t before, after;
    int64_t time;
};

static struct reading first; // of this capture
static bool is_decided;

static struct reading take_reading(void)
{
    struct reading reading;
    reading.before = clock_ticks();
    reading.time = wire_now();
    reading.after = clock_ticks();
    return reading;
}

static bool is_sharp(struct reading reading, uint64_t scale)
{
    return (uint64_t)clock_scaled(reading.after - reading.before, scale) <= SLOWEST_READING;
}

int64_t clock_set(uint64_t scale)
{
    struct reading reading = take_reading();
    if (is_sharp(reading, scale)) {
        atomic_store_explicit(&tick_clock.offset, reading.time - clock_scaled(reading.after, scale),
                              memory_order_relaxed);
        atomic_store_explicit(&tick_clock.set_at, reading.after, memory_order_release);
    }
    return reading.time;
}

/** The kernel keeps time by the ticks only if they are steady, and the same on every core. */
static bool kernel_trusts_ticks(void)
{
    char name[8] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool trusts = read(fd, name, sizeof(name) - 1) > 0 && strcmp(name, "tsc\n") == 0;
    close(fd);
    return trusts;
}

static struct reading sharpest_reading(void)
{
    struct reading best = take_reading();
    for (int i = 0; i < 4; i++) {
        struct reading next = take_reading();
        if (next.after - next.before < best.after - best.before)
            best = next;
    }
    return best;
}

static void tick(void)
{
    if (is_decided)
        return;
    if (!first.time) {
        is_decided = !kernel_trusts_ticks();
        if (!is_decided)
            first = sharpest_reading();
        return;
    }
    struct reading last = sharpest_reading();
    if (last.time - first.time < CALIBRATION_TIME)
        return;
    is_decided = true;
    if (last.after <= first.after)
        return;
    double tick_time = (double)(last.time - first.time) / (last.after - first.after);
    uint64_t scale = tick_time * 0x1p32 * (SLOWNESS - 1) / SLOWNESS;
    if (!is_sharp(first, scale) || !is_sharp(last, scale))
        return;
    tick_clock.set_at = 0;
    tick_clock.span = SPAN / tick_time;
    tick_clock.scale = scale;
}

// Each capture measures the rate anew: the job may have been moved to another machine.
static void stop(void)
{
    tick_clock.scale = 0;
    first.time = 0;
    is_decided = false;
}

const struct probe_hooks clock_hooks = {.tick = tick, .stop = stop};
