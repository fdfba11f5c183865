#include "watch/bursts.h"

#include <string.h>

#include "base/clock.h"
#include "process/headroom.h"
#include "record/decode/pool.h"
#include "watch/burst_budget.h"
#include "watch/burst_samples.h"

#define SWITCH_POLL (10 * MILLISECOND)
#define DRAIN_POLL (50 * MILLISECOND)
#define STOP_PATIENCE (500 * MILLISECOND)
#define ANSWER_PATIENCE (5 * SECOND)
#define FIRST_RECHECK (500 * MILLISECOND)
#define RAREST_RECHECK (60 * SECOND)
#define IDLE_LEAD (2 * SECOND) // without a launch for so long, the GPU is taken to be idle
#define SAMPLES_PER_SECOND 25
#define LARGEST_ESTIMATE 1e18 // of one burst, whatever the job wrote
#define RECENT_BURSTS 64

struct span {
    int64_t from, to;
};

struct bursts {
    const struct watch_options *options;
    struct watched *watched;
    char refusal[WIRE_TEXT_SIZE]; // the last that was said
    struct burst_budget budget;
    struct burst_stacks stacks;
    unsigned short random_state[3];
    uint64_t next_step;
    int64_t due, recheck;
    int64_t estimated_until; // totals.gpu_time covers the time up to here
    struct span recent[RECENT_BURSTS];
    size_t count;

    // The burst that is under way.
    int64_t asked_at, stopped_at; // 0 until then
    struct burst_plan plan;
    struct pool *pool; // once the probe has answered
    struct burst burst;
};

struct bursts *bursts_new(const struct watch_options *options, struct store *store,
                          struct watched *watched)
{
    if (options->overhead == 0)
        store_status(store, watched->handle, STORE_GPU, SOURCE_OFF, "--overhead is 0");
    struct bursts *bursts = calloc(1, sizeof(*bursts));
    if (!bursts)
        return NULL;
    int64_t now = clock_now();
    *bursts = (struct bursts){
        .options = options,
        .watched = watched,
        .budget.overhead = options->overhead,
        .stacks.pid = watched->pid,
        .random_state = {watched->pid, now >> 16, now},
        .estimated_until = now,
    };
    return bursts;
}

void bursts_free(struct bursts *bursts)
{
    if (!bursts)
        return;
    pool_destroy(bursts->pool);
    feed_destroy(bursts->burst.feed);
    burst_free(&bursts->burst);
    burst_stacks_free(&bursts->stacks);
    free(bursts);
}

static const struct span *first_overlap(const struct bursts *bursts, int64_t from, int64_t to)
{
    for (size_t i = bursts->count - MIN(bursts->count, RECENT_BURSTS); i < bursts->count; i++) {
        const struct span *span = &bursts->recent[i % RECENT_BURSTS];
        if (span->from < to && from < span->to)
            return span;
    }
    return NULL;
}

bool bursts_overlap(const struct bursts *bursts, int64_t from, int64_t to)
{
    return first_overlap(bursts, from, to);
}

static void read_steps(struct bursts *bursts)
{
    struct watched_step steps[64];
    for (size_t count;
         (count = watched_steps(bursts->watched, &bursts->next_step, steps, COUNT_OF(steps)));) {
        for (const struct watched_step *step = steps; step < steps + count; step++) {
            const struct span *span = first_overlap(bursts, step->start, step->end);
            if (span ? span->from <= step->start : !step->is_disturbed)
                budget_note_step(&bursts->budget, step->end - step->start,
                                 span ? MIN(step->end, span->to) - step->start : 0);
        }
    }
}

static void plan_next(struct bursts *bursts, int64_t pause, bool works)
{
    int64_t now = clock_now();
    bursts->recheck = works ? 0 : MIN(MAX(2 * bursts->recheck, FIRST_RECHECK), RAREST_RECHECK);
    if (!works)
        bursts->estimated_until = now;
    // At random, so that bursts do not keep meeting the same part of a step.
    double factor = 0.5 + erand48(bursts->random_state);
    bursts->due = now + (int64_t)((double)MAX(pause, bursts->recheck) * factor);
}

static void ask(struct bursts *bursts, struct channel *channel)
{
    // CUPTI and its buffers count as the job's memory.
    const struct watched *watched = bursts->watched;
    SCOPED(error) struct error *shortage = headroom_check(watched->pid);
    if (shortage) {
        store_status(watched->store, watched->handle, STORE_GPU,
                     watched->totals.gpu_observed ? SOURCE_RECORDED : SOURCE_UNAVAILABLE,
                     shortage->message);
        return plan_next(bursts, 0, false);
    }
    bursts->plan = budget_plan(&bursts->budget);
    bursts->asked_at = clock_now();
    bursts->recent[bursts->count++ % RECENT_BURSTS] = (struct span){bursts->asked_at, INT64_MAX};
    channel_begin(channel, 1U << WIRE_SOURCE_GPU | 1U << WIRE_BURST_BIT, NULL);
    channel_request(channel, WIRE_PHASE_RECORD);
}

static void stop(struct bursts *bursts, struct channel *channel)
{
    bursts->stopped_at = bursts->stopped_at ?: clock_now();
    channel_request(channel, WIRE_PHASE_STOP);
}

static int64_t lead_of(const struct bursts *bursts)
{
    return MAX(bursts->plan.lead, bursts->burst.first_launch ? 0 : IDLE_LEAD);
}

// A job that launches nothing may be waiting for a long queue. Its next launches will show that.
static int64_t planned_end(const struct bursts *bursts)
{
    const struct burst *burst = &bursts->burst;
    int64_t start = MAX(burst->on + lead_of(bursts), burst->first_launch);
    if (burst->first_launch > burst->on + bursts->plan.lead)
        start += bursts->plan.lead;
    return MIN(start, burst->on + 2 * bursts->plan.lead + 2 * IDLE_LEAD) + bursts->plan.window +
           bursts->plan.tail;
}

static void store_window(struct bursts *bursts, const struct burst_measures *measures,
                         int64_t period)
{
    struct burst *burst = &bursts->burst;
    struct watched *watched = bursts->watched;
    int64_t from = burst->on + MAX(lead_of(bursts), measures->latency);
    struct burst_window window = {
        .from = from,
        .to = MIN(from + bursts->plan.window, measures->known_until),
        .sample_count = (double)period / SECOND * SAMPLES_PER_SECOND,
        .phase = erand48(bursts->random_state),
        .lost_share = budget_lost_share(&bursts->budget, burst),
    };
    burst_stacks_find_callers(&bursts->stacks, burst);
    if (!measures->is_settled || burst->dropped || window.to - window.from < MILLISECOND)
        return;
    for (int32_t device = 0; device < WIRE_GPU_MAX_DEVICES; device++)
        if (burst->device_names[device])
            store_device(watched->store, watched->handle, device,
                         feed_text(burst->feed, burst->device_names[device]));
    int64_t kernel_time = burst_store_samples(burst, &bursts->stacks, window, watched);
    if (kernel_time < 0) {
        burst->dropped += burst->kernels.count;
        return;
    }
    store_observed(watched->store, watched->handle, STORE_GPU, window.from, window.to);
    double load = (double)kernel_time / (double)(window.to - window.from);
    double estimate = load * (double)(window.to - bursts->estimated_until);
    watched->totals.gpu_time += (int64_t)MAX(0, MIN(estimate, LARGEST_ESTIMATE));
    watched->totals.gpu_observed += window.to - window.from;
    bursts->estimated_until = window.to;
}

/** Returns the mean pause before the next burst. */
static int64_t store_burst(struct bursts *bursts, uint64_t dropped_by_probe)
{
    struct burst *burst = &bursts->burst;
    struct watched *watched = bursts->watched;
    burst->dropped += MIN(dropped_by_probe, UINT32_MAX);
    int64_t pause = 0;
    if (burst->on >= bursts->asked_at - SECOND && burst->on < burst->off &&
        burst->off <= clock_now() + SECOND) {
        struct burst_measures measures = burst_measure(burst);
        pause = budget_settle(&bursts->budget, burst, &measures, watched->totals.last_step);
        store_window(bursts, &measures, burst->off - burst->on + pause);
    }
    if (burst->dropped)
        store_dropped(watched->store, watched->handle, STORE_GPU, burst->dropped);
    return pause;
}

/** Returns whether kernels can be recorded. */
static bool store_state(struct bursts *bursts, const struct wire_source_status *status)
{
    uint32_t state = status->state;
    char reason[sizeof(status->reason)];
    memcpy(reason, status->reason, sizeof(reason));
    reason[sizeof(reason) - 1] = '\0';
    if (state != WIRE_SOURCE_STARTING)
        store_status(bursts->watched->store, bursts->watched->handle, STORE_GPU,
                     state == WIRE_SOURCE_ON ? SOURCE_RECORDED : SOURCE_UNAVAILABLE,
                     *reason ? reason : NULL);
    if (state == WIRE_SOURCE_UNAVAILABLE && strcmp(reason, bursts->refusal) != 0) {
        bursts->options->say("no kernels of process %d: %s", bursts->watched->pid, reason);
        memcpy(bursts->refusal, reason, sizeof(reason));
    }
    return state == WIRE_SOURCE_ON;
}

static void finish(struct bursts *bursts, struct channel *channel)
{
    const struct wire_source_status *status = &channel->shared->reply.sources[WIRE_SOURCE_GPU];
    int64_t now = clock_now();
    if (bursts->burst.on)
        bursts->recent[(bursts->count - 1) % RECENT_BURSTS].to = now;
    else // asking whether there is a GPU disturbs no step
        bursts->recent[(bursts->count - 1) % RECENT_BURSTS] = (struct span){0};

    int64_t pause = bursts->pool ? store_burst(bursts, status->dropped) : 0;
    plan_next(bursts, pause, bursts->pool && store_state(bursts, status) && pause);

    pool_destroy(TAKE(bursts->pool));
    feed_destroy(bursts->burst.feed);
    burst_free(&bursts->burst);
    bursts->asked_at = bursts->stopped_at = 0;
}

static void start_reading(struct bursts *bursts, struct channel *channel)
{
    struct burst *burst = &bursts->burst;
    const struct wire_reply *reply = &channel->shared->reply;
    if (!burst->feed)
        burst->feed = feed_create(&(struct feed_options){
            .shared = channel->shared,
            .clock_offset = channel_clock_offset(reply->time, reply->wall_time),
        });
    if (burst->feed)
        bursts->pool = pool_create_raw(channel->shared, channel->capture, burst_take, burst);
}

/** Returns whether the burst is over, with all of its records taken. */
static bool drain(struct bursts *bursts, struct channel *channel)
{
    if (!channel_answered(channel))
        return false;
    if (!bursts->pool)
        start_reading(bursts, channel);
    bool is_over = channel->shared->reply.phase == WIRE_PHASE_IDLE;
    if (bursts->pool)
        pool_drain(bursts->pool);
    return is_over;
}

static bool should_stop(const struct bursts *bursts, const struct channel *channel)
{
    const struct burst *burst = &bursts->burst;
    if (!channel_answered(channel))
        return false;
    uint32_t state = channel->shared->reply.sources[WIRE_SOURCE_GPU].state;
    if (!bursts->pool || burst->off || (state != WIRE_SOURCE_STARTING && state != WIRE_SOURCE_ON))
        return true;
    return burst->on && (clock_now() >= planned_end(bursts) || burst->dropped ||
                         MAX(burst->kernels.count, burst->launches.count) > BURST_MAX_RECORDS / 2);
}

int64_t bursts_tend(struct bursts *bursts, struct channel *channel)
{
    read_steps(bursts);
    if (!bursts->asked_at && bursts->budget.overhead > 0 && clock_now() >= bursts->due)
        ask(bursts, channel);
    if (bursts->asked_at && drain(bursts, channel))
        finish(bursts, channel);
    // Until it is given up, every step would count as disturbed.
    if (bursts->asked_at && !channel_answered(channel) &&
        clock_now() - bursts->asked_at > ANSWER_PATIENCE)
        bursts_pause(bursts, channel);
    int64_t now = clock_now();
    if (!bursts->asked_at)
        return bursts->due > now ? MIN(bursts->due, now + SECOND) : now + SECOND;

    channel_beat(channel);
    if (should_stop(bursts, channel))
        stop(bursts, channel);
    if (bursts->burst.on && !bursts->stopped_at) {
        burst_stacks_look(&bursts->stacks);
        return MIN(now + DRAIN_POLL, planned_end(bursts));
    }
    bool is_slow = now - MAX(bursts->asked_at, bursts->stopped_at) > STOP_PATIENCE;
    return now + (is_slow ? STOP_PATIENCE : SWITCH_POLL);
}

void bursts_pause(struct bursts *bursts, struct channel *channel)
{
    if (!bursts->asked_at)
        return;
    stop(bursts, channel);
    int64_t deadline = clock_now() + STOP_PATIENCE;
    while (!drain(bursts, channel) && clock_now() < deadline && !bursts->watched->has_ended)
        clock_sleep(MILLISECOND);
    finish(bursts, channel);
}
