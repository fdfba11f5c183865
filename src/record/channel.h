// The recorder's exclusive hold on one process's probe.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "process/file_rights.h"
#include "wire/shared.h"

struct channel {
    pid_t pid;
    struct file_rights rights; // the process's
    int fd;
    struct wire_shared *shared;
    uint32_t capture;
    uint32_t last_heartbeat; // the probe's
    int64_t last_heard;
    bool is_of_watch;
};

/** Loads the probe unless it is there, and takes its lock. No hook is in yet. */
struct error *channel_open(pid_t pid, struct channel **out);

/** The same without a lock: see sharing.h. */
struct error *channel_open_for_watch(pid_t pid, struct channel **out);

/**
 * The same for a probe that sent its memfd (wire/launch.h), which stays the caller's and holds no
 * lock: adopt it for each capture. The process may be gone already.
 */
struct error *channel_adopt(pid_t pid, int fd, struct channel **out);

/** What to add to the job's times, given its readings of the two clocks. */
int64_t channel_clock_offset(int64_t time, int64_t wall_time);

/** Accepts NULL. */
void channel_close(struct channel *channel);
DEFINE_SCOPED(channel, channel_close)

/** Precedes channel_begin. */
void channel_configure(struct channel *channel, enum wire_engine_request engine,
                       const struct wire_settings *settings);

/** Asks for a new capture, in WIRE_PHASE_STEPS. `sources` has a bit per enum wire_source. */
void channel_begin(struct channel *channel, uint32_t sources, const char *step_entry);

/** Whether the probe's reply is about our capture. */
bool channel_answered(const struct channel *channel);

/** After a capture, has the probe time updates until `time` on the job's clock; 0 ends that. */
void channel_time_updates(struct channel *channel, int64_t time);

// These two are safe beside the others, from any thread.

/** Ignored if a later phase was asked for. */
void channel_request(struct channel *channel, enum wire_phase phase);

/** Tells the probe that we are alive. */
void channel_beat(struct channel *channel);

/** Whether the process has exited, or has become another program. */
bool channel_gone(struct channel *channel);
