// burst_soak PID STORE COUNT: that many of the watch's bursts back to back, each until one kernel
// has been launched, with the memory of the job and of this program. For watch_gpu.py --soak.
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc.h"
#include "record/channel.h"
#include "record/decode/pool.h"
#include "watch/burst_samples.h"

#define REPORT_COUNT 10

static long resident_kilobytes(pid_t pid)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    return status ? proc_number(status, "VmRSS", -1) : -1;
}

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "burst_soak: %s\n", complaint);
        exit(1);
    }
}

static void require_ok(struct error *error)
{
    require(!error, error ? error->message : NULL);
}

// The probe takes a turn each time it is woken, and otherwise only every 10 ms.
static void hurry(struct channel *channel, int64_t deadline)
{
    require(clock_now() < deadline, "the job launches no kernel; use watch_gpu.py --soak");
    channel_time_updates(channel, 0);
    clock_sleep(50 * MICROSECOND);
}

static void run_burst(struct channel *channel, struct watched *watched, struct burst_stacks *stacks)
{
    int64_t deadline = clock_now() + 30 * SECOND;
    const struct wire_reply *reply = &channel->shared->reply;
    channel_begin(channel, 1U << WIRE_SOURCE_GPU | 1U << WIRE_BURST_BIT, NULL);
    channel_request(channel, WIRE_PHASE_RECORD);
    struct burst burst = {.feed = feed_create(&(struct feed_options){.shared = channel->shared})};
    struct pool *pool = pool_create_raw(channel->shared, channel->capture, burst_take, &burst);
    require(burst.feed && pool, "out of memory");
    for (; !burst.on || burst.first_launch == 0; hurry(channel, deadline))
        if (channel_answered(channel))
            pool_drain(pool);
    channel_request(channel, WIRE_PHASE_STOP);
    while (reply->phase != WIRE_PHASE_IDLE)
        hurry(channel, deadline);
    pool_drain(pool);

    burst_measure(&burst);
    burst_stacks_find_callers(stacks, &burst);
    struct burst_window window = {.from = burst.on, .to = burst.off};
    burst_store_samples(&burst, stacks, window, watched);
    store_observed(watched->store, watched->handle, STORE_GPU, window.from, window.to);
    pool_destroy(pool);
    feed_destroy(burst.feed);
    burst_free(&burst);
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: burst_soak PID STORE COUNT");
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    long count = strtol(argv[3], NULL, 10);
    SCOPED(channel) struct channel *channel = NULL;
    struct store *store;
    require_ok(channel_open(pid, &channel));
    require_ok(store_open(argv[2], (struct store_limits){1 << 30, 3600 * SECOND}, &store));
    struct store_process process = {.pid = pid, .command = "soak", .role = "worker"};
    struct watched *watched = watched_new(store, &process, ROLE_WORKER);
    require(watched, "out of memory");

    struct burst_stacks stacks = {.pid = pid};
    for (long done = 1; done <= count; done++) {
        run_burst(channel, watched, &stacks);
        if (done % 100 == 0)
            store_tend(store);
        if (done % MAX(count / REPORT_COUNT, 1) == 0)
            printf("%7ld bursts: job %ld kB, recorder %ld kB\n", done, resident_kilobytes(pid),
                   resident_kilobytes(getpid()));
    }
    burst_stacks_free(&stacks);
    watched_release(watched);
    require_ok(store_close(store));
    return 0;
}
