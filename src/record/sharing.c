#include "record/sharing.h"

#include <errno.h>
#include <fcntl.h>

#include "base/futex.h"
#include "process/probe_memory.h"

// A watch that takes longer is stopped or starved, and is passed over.
#define IDLE_WATCH_PATIENCE (250 * MILLISECOND)
#define BURST_PATIENCE WIRE_HEARTBEAT_TIMEOUT
#define SHORTEST_WAIT MILLISECOND

static bool set_lock(const struct channel *channel, enum wire_lock lock, short type)
{
    return fcntl(channel->fd, F_OFD_SETLK,
                 &(struct flock){.l_type = type, .l_start = lock, .l_len = 1}) == 0;
}

static bool is_idle(const struct channel *channel)
{
    const struct wire_shared *shared = channel->shared;
    return shared->reply.phase == WIRE_PHASE_IDLE &&
           shared->reply.capture == shared->request.capture;
}

struct error *sharing_claim(struct channel *channel)
{
    if (!set_lock(channel, WIRE_LOCK_RECORDER, F_WRLCK))
        return errno != EAGAIN && errno != EACCES
                   ? error_os(errno, "cannot lock the probe of process %d", channel->pid)
                   : error_new(ERROR_BUSY,
                               "a capture is already running in process %d; wait for it, or end it "
                               "with Ctrl-C, 'gputap stop' or the console's Cancel",
                               channel->pid);
    channel->shared->light.knocks++;
    futex_wake(&channel->shared->light.knocks);
    int64_t deadline = clock_now() + (is_idle(channel) ? IDLE_WATCH_PATIENCE : BURST_PATIENCE);
    while (probe_memory_is_locked(channel->fd, WIRE_LOCK_BURSTS) && clock_now() < deadline)
        clock_sleep(MILLISECOND);
    return NULL;
}

bool sharing_is_claimed(const struct channel *channel)
{
    return probe_memory_is_locked(channel->fd, WIRE_LOCK_RECORDER);
}

bool sharing_lead(struct channel *channel)
{
    return set_lock(channel, WIRE_LOCK_LEAD, F_WRLCK);
}

bool sharing_take_turn(struct channel *channel)
{
    if (sharing_is_claimed(channel) || !set_lock(channel, WIRE_LOCK_BURSTS, F_WRLCK))
        return false;
    // Nobody beats for a dead recorder's capture, so it ends by itself.
    if (sharing_is_claimed(channel) || !is_idle(channel)) {
        sharing_give_way(channel);
        return false;
    }
    wire_release_pages(channel->shared);
    return true;
}

void sharing_give_way(struct channel *channel)
{
    set_lock(channel, WIRE_LOCK_BURSTS, F_UNLCK);
}

void sharing_keep_light(struct channel *channel)
{
    struct wire_light *light = &channel->shared->light;
    light->heartbeat++;
    if (!light->on_since || light->off_since)
        futex_wake(&channel->shared->request.heartbeat);
}

void sharing_join(struct channel *channel)
{
    set_lock(channel, WIRE_LOCK_WATCHES, F_RDLCK);
}

void sharing_leave(struct channel *channel)
{
    if (!probe_memory_is_locked(channel->fd, WIRE_LOCK_WATCHES))
        channel->shared->light.heartbeat = 0;
    futex_wake(&channel->shared->request.heartbeat);
}

void sharing_wait(struct channel *channel, uint32_t knocks, int64_t time)
{
    // The job can knock too, as often as it likes.
    if (futex_wait(&channel->shared->light.knocks, knocks, time))
        clock_sleep(SHORTEST_WAIT);
}
