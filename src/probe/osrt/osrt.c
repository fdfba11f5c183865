// The `osrt` source: when libc's calls are timed.
#include "probe/osrt/osrt.h"

#include "probe/osrt/calls.h"
#include "probe/osrt/waits.h"
#include "probe/osrt/wrappers.h"

static const char *reported;

static void tick(void)
{
    if (!probe_wants(WIRE_SOURCE_OSRT))
        return;
    if (!calls_are_timed) {
        calls_begin_capture();
        calls_are_timed = true;
        reported = NULL;
    }
    waits_tend();
    const char *missed = interpose_tend(wrappers_set());
    if (!missed)
        probe_report(WIRE_SOURCE_OSRT, WIRE_SOURCE_UNAVAILABLE,
                     "the job has no address space left; raise its limit (ulimit -v)");
    else if (missed != reported)
        probe_report(WIRE_SOURCE_OSRT, WIRE_SOURCE_ON, "%s", missed);
    reported = missed;
    calls_announce_blocked(false);
}

static void at_exit(void)
{
    if (calls_are_timed)
        calls_announce_blocked(true);
    calls_are_timed = false;
}

static void stop(void)
{
    at_exit();
    if (reported)
        interpose_end(wrappers_set());
    reported = NULL;
}

static void in_child(void)
{
    calls_are_timed = false;
}

const struct probe_hooks osrt_hooks = {
    .tick = tick, .stop = stop, .at_exit = at_exit, .in_child = in_child};
