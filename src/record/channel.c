#include "record/channel.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/futex.h"
#include "process/loader.h"
#include "process/memory.h"
#include "process/probe_memory.h"
#include "record/probe_image.h"
#include "record/sharing.h"

#define START_PATIENCE (5 * SECOND)
#define SUSPICIOUS_SILENCE (50 * MILLISECOND)
// A smaller difference between two readings of the clocks is noise, not a time namespace.
#define SMALLEST_CLOCK_OFFSET (100 * MILLISECOND)
#define LARGEST_CLOCK_OFFSET (INT64_C(1) << 60)

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    if (channel->shared)
        munmap(channel->shared, sizeof(*channel->shared));
    scoped_fd(&channel->fd);
    free(channel);
}

static struct error *not_started(pid_t pid)
{
    return error_new(ERROR_FAILED,
                     "the probe did not start in process %d; it may have exited, or be at its "
                     "limit of threads or open files ('gputap doctor %d' may tell more)",
                     pid, pid);
}

static struct error *find_or_load(pid_t pid, int *fd)
{
    struct error *error = probe_memory_find(pid, fd);
    if (error || *fd >= 0)
        return error;
    size_t size;
    const void *image = probe_image(&size);
    if ((error = loader_load(pid, image, size)))
        return error;
    int64_t deadline = clock_now() + START_PATIENCE;
    while (!(error = probe_memory_open(pid, fd)) && *fd < 0) {
        if (clock_now() > deadline)
            return not_started(pid);
        clock_sleep(MILLISECOND);
    }
    return error;
}

static struct error *open_channel(pid_t pid, int memory_fd, bool is_of_watch, struct channel **out)
{
    SCOPED(fd) int fd = memory_fd;
    SCOPED(channel) struct channel *channel = calloc(1, sizeof(*channel));
    if (!channel)
        return error_no_memory();
    *channel = (struct channel){.pid = pid, .fd = take_fd(&fd), .is_of_watch = is_of_watch};
    channel->rights = file_rights_of(pid);
    struct error *error = channel->fd < 0 ? find_or_load(pid, &channel->fd) : NULL;
    if (error)
        return error;

    void *memory =
        mmap(NULL, sizeof(*channel->shared), PROT_READ | PROT_WRITE, MAP_SHARED, channel->fd, 0);
    if (memory == MAP_FAILED)
        return error_os(errno, "cannot map the probe's memory in process %d", pid);
    channel->shared = memory;
    // A child of ours that had the mapping would keep our locks alive.
    madvise(memory, sizeof(*channel->shared), MADV_DONTFORK);
    int64_t deadline = clock_now() + START_PATIENCE;
    while (channel->shared->reply.version != WIRE_VERSION) {
        if (clock_now() > deadline)
            return not_started(pid);
        clock_sleep(MILLISECOND);
    }
    if (!is_of_watch && (error = sharing_claim(channel)))
        return error;
    *out = TAKE(channel);
    return NULL;
}

struct error *channel_open(pid_t pid, struct channel **out)
{
    return open_channel(pid, -1, false, out);
}

struct error *channel_open_for_watch(pid_t pid, struct channel **out)
{
    return open_channel(pid, -1, true, out);
}

struct error *channel_adopt(pid_t pid, int fd, struct channel **out)
{
    SCOPED(fd) int own = probe_memory_reopen(fd);
    uint32_t version;
    if (!memory_read(own, offsetof(struct wire_shared, reply.version), &version, sizeof(version)) ||
        version != WIRE_VERSION)
        return error_new(ERROR_FAILED,
                         "cannot open the probe's memory that process %d sent; it may be another "
                         "gputap version's, or gputap is at its limit of open files (ulimit -n)",
                         pid);
    return open_channel(pid, take_fd(&own), false, out);
}

int64_t channel_clock_offset(int64_t time, int64_t wall_time)
{
    uint64_t theirs = (uint64_t)wall_time - time;
    int64_t offset = theirs - (clock_read(CLOCK_REALTIME) - clock_now());
    offset = MAX(-LARGEST_CLOCK_OFFSET, MIN(offset, LARGEST_CLOCK_OFFSET));
    return llabs(offset) < SMALLEST_CLOCK_OFFSET ? 0 : offset;
}

void channel_beat(struct channel *channel)
{
    channel->shared->request.heartbeat++;
}

static void wake_probe(struct channel *channel)
{
    channel_beat(channel);
    futex_wake(&channel->shared->request.heartbeat);
}

void channel_configure(struct channel *channel, enum wire_engine_request engine,
                       const struct wire_settings *settings)
{
    channel->shared->request.settings = *settings;
    channel->shared->request.engine = engine;
}

void channel_begin(struct channel *channel, uint32_t sources, const char *step_entry)
{
    struct wire_request *request = &channel->shared->request;
    // A watch that was passed over while it was stopped keeps its hands off, and gets no answer.
    if (channel->is_of_watch && sharing_is_claimed(channel)) {
        channel->capture = ~request->capture;
        return;
    }
    channel->capture = request->capture + 1 ?: 1;
    request->sources = sources;
    snprintf(request->step_entry, sizeof(request->step_entry), "%s", step_entry ?: "");
    request->deadline = 0;
    request->pace_until = 0;
    request->phase = WIRE_PHASE_STEPS;
    request->capture = channel->capture;
    wake_probe(channel);
}

bool channel_answered(const struct channel *channel)
{
    return channel->shared->reply.capture == channel->capture;
}

void channel_time_updates(struct channel *channel, int64_t time)
{
    channel->shared->request.pace_until = time;
    wake_probe(channel);
}

void channel_request(struct channel *channel, enum wire_phase phase)
{
    if (channel->is_of_watch && channel->shared->request.capture != channel->capture)
        return;
    uint32_t current = channel->shared->request.phase;
    // A second try covers our other thread; the job's own writes there deserve no more.
    for (int attempt = 0; attempt < 2 && current < phase; attempt++)
        if (atomic_compare_exchange_strong(&channel->shared->request.phase, &current, phase))
            wake_probe(channel);
}

bool channel_gone(struct channel *channel)
{
    int64_t now = clock_now();
    uint32_t heartbeat = channel->shared->reply.heartbeat;
    if (heartbeat != channel->last_heartbeat || !channel->last_heard) {
        channel->last_heartbeat = heartbeat;
        channel->last_heard = now;
    }
    if (now - channel->last_heard < SUSPICIOUS_SILENCE)
        return false;
    if (!probe_memory_is_in_use(channel->pid, channel->fd))
        return true;
    channel->last_heard = now;
    return false;
}
