// The `memory` source: when torch's allocators are hooked, and when totals are read.
#include "probe/cuda/driver.h"
#include "probe/cuda/usage.h"
#include "probe/library.h"
#include "probe/memory/allocators.h"
#include "probe/memory/memory.h"
#include "wire/memory.h"

#define SEARCH_INTERVAL 200000000
#define READING_INTERVAL 20000000

static struct stream readings = {.source = WIRE_SOURCE_MEMORY};

static struct capture {
    void *c10;
    const char *problem;
    int64_t next_search, next_reading;
    bool has_devices;
} capture;

static const char *what_is_missed(bool hooked_all)
{
    if (!hooked_all)
        return "some of torch's allocations are missed: a library of its could not be hooked; "
               "attach again once the job has finished loading";
    if (!allocators_hooked_host())
        return "tensors on the CPU are missed: this build of torch cannot be hooked there; use "
               "one from PyPI";
    if (capture.has_devices && !probe_wants(WIRE_SOURCE_GPU))
        return "CUDA allocations and pools other than torch's are missed; add gpu to -t";
    return "";
}

static void search(void)
{
    capture.has_devices = driver_device_count();
    if (!capture.c10 && (capture.c10 = library_find("libc10.so")))
        capture.problem = allocators_prepare(capture.c10);
    if (capture.problem)
        probe_report(WIRE_SOURCE_MEMORY, WIRE_SOURCE_UNAVAILABLE,
                     "this torch %s; use torch 2.1 or later, or a newer gputap", capture.problem);
    else if (capture.c10)
        probe_report(WIRE_SOURCE_MEMORY, WIRE_SOURCE_ON, "%s", what_is_missed(allocators_hook()));
    else
        probe_report(WIRE_SOURCE_MEMORY, capture.has_devices ? WIRE_SOURCE_ON : WIRE_SOURCE_WAITING,
                     "the process has not loaded torch");
}

static void take_readings(void)
{
    struct wire_memory_totals *cue = stream_reserve(&readings, WIRE_MEMORY_SYSTEM, sizeof(*cue));
    if (cue) {
        *cue = (struct wire_memory_totals){.block = {.head = cue->block.head, .time = wire_now()}};
        cue->block.head.detail = WIRE_MEMORY_ON_HOST;
        stream_commit(&readings);
    }
    if (capture.c10 && !capture.problem)
        allocators_write_totals(&readings);
    if (capture.has_devices)
        usage_write_if_due(&readings);
}

static void stop(void)
{
    allocators_unhook();
    usage_end_capture();
    capture = (struct capture){0};
}

static void tick(void)
{
    // The torch engine may take the source over after the hooks went in.
    if (!probe_wants(WIRE_SOURCE_MEMORY))
        return stop();
    if (probe_is_due(&capture.next_search, SEARCH_INTERVAL))
        search();
    int64_t now = wire_now();
    if (probe_recording() && now >= capture.next_reading && (capture.c10 || capture.has_devices)) {
        capture.next_reading = now + READING_INTERVAL;
        take_readings();
    }
}

const struct probe_hooks memory_hooks = {.tick = tick, .stop = stop, .in_child = allocators_unhook};
