#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "record/arrivals_state.h"
#include "record/connect.h"

// Each holds a descriptor and the memory of its process, which may have ended.
#define MOST_WAITING 768
#define SAMPLER_WELCOME_PATIENCE (100 * MILLISECOND)
#define WELCOME_NAP (MILLISECOND / 10)

struct error *arrivals_open(const struct capture_options *options, bool from_the_start,
                            struct arrivals **out)
{
    SCOPED(arrivals) struct arrivals *arrivals = malloc(sizeof(*arrivals));
    if (!arrivals)
        return error_no_memory();
    *arrivals = (struct arrivals){
        .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .phase = WIRE_PHASE_STEPS};
    struct error *error = guard_start(&arrivals->guard, options->interrupted)
                              ?: outside_open(&arrivals->outside, &arrivals->waiting, options);
    if (error)
        return error;
    if (from_the_start && !options->skip) {
        int64_t deadline = clock_now() + SAMPLER_START_PATIENCE;
        while (!outside_reached(&arrivals->outside, SAMPLER_READY) && clock_now() < deadline)
            clock_sleep(MILLISECOND);
        arrivals->recording_since = clock_now();
        arrivals->phase = WIRE_PHASE_RECORD;
        outside_request(&arrivals->outside, SAMPLER_SAMPLING);
    }
    arrivals->job_started_at = from_the_start ? clock_now() : 0;
    *out = TAKE(arrivals);
    return NULL;
}

void arrivals_close(struct arrivals *arrivals)
{
    if (!arrivals)
        return;
    scoped_guard(&arrivals->guard);
    scoped_outside(&arrivals->outside);
    VECTOR_EACH (recording, &arrivals->waiting)
        if (recording->channel)
            channel_request(recording->channel, WIRE_PHASE_STOP);
    recordings_free(&arrivals->waiting);
    free(arrivals);
}

/** Takes over the recording only if it returns true. */
static bool enlist(struct arrivals *arrivals, struct recording *recording)
{
    HOLD(&arrivals->lock);
    if (arrivals->phase == WIRE_PHASE_STOP ||
        !vector_reserve(&arrivals->waiting, arrivals->waiting.count + 1))
        return false;
    if (recording->channel && arrivals->waiting.count >= MOST_WAITING) {
        channel_close(TAKE(recording->channel));
        recording->failure = error_new(ERROR_BUSY, "it started while gputap was far behind, as "
                                                   "with a slow disk; give -o a faster one");
    }
    if (recording->channel && !guard_add(&arrivals->guard, recording->channel))
        return false;
    const struct capture_options *options = arrivals->options;
    recording->process = arrivals->count++;
    recording->arrived_at = clock_now();
    recording_ask(recording, options);
    if (recording->channel)
        channel_request(recording->channel, arrivals->phase);
    outside_add(&arrivals->outside, recording);
    arrivals->waiting.items[arrivals->waiting.count++] = *recording;
    return true;
}

static bool add(struct arrivals *arrivals, const struct target *target, struct recording recording)
{
    if (!recording_copy_target(&recording, target) || !enlist(arrivals, &recording)) {
        recording_free(&recording);
        return false;
    }
    int64_t deadline = clock_now() + SAMPLER_WELCOME_PATIENCE;
    while (!outside_has_targets(&arrivals->outside) && clock_now() < deadline)
        clock_sleep(WELCOME_NAP);
    return true;
}

bool arrivals_add(struct arrivals *arrivals, const struct target *target, struct channel *channel)
{
    return add(arrivals, target, (struct recording){.channel = channel});
}

void arrivals_add_unreached(struct arrivals *arrivals, const struct target *target,
                            struct error *why)
{
    add(arrivals, target, (struct recording){.failure = why});
}

void arrivals_end(struct arrivals *arrivals, const char *mishap)
{
    HOLD(&arrivals->lock);
    if (arrivals->job_ended)
        return;
    snprintf(arrivals->mishap, sizeof(arrivals->mishap), "%s", mishap ?: "");
    arrivals->job_ended = true;
}

void arrivals_request(struct arrivals *arrivals, enum wire_phase phase)
{
    HOLD(&arrivals->lock);
    arrivals->phase = MAX(arrivals->phase, phase);
}

size_t arrivals_take(struct arrivals *arrivals, recording_list *recordings)
{
    HOLD(&arrivals->lock);
    size_t count = arrivals->waiting.count;
    if (!count || !vector_reserve(recordings, recordings->count + count))
        return 0;
    memcpy(recordings->items + recordings->count, arrivals->waiting.items,
           count * sizeof(*recordings->items));
    recordings->count += count;
    arrivals->waiting.count = 0;
    return count;
}
