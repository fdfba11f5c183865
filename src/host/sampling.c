#include "host/sampling.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/thread.h"
#include "base/vector.h"
#include "host/stacks/stack_log.h"

#define MAX_SERIES 200000
#define MAX_QUEUED 1000000
#define LONG_CALL SECOND
// The kernel adds to a running thread's time once a tick, so a shorter last interval is a spike.
#define SHORTEST_INTERVAL (20 * MILLISECOND)
#define REASON_SIZE 512

struct series_state {
    struct series series; // owns its texts
    bool is_written;      // then, these three are the writer's ids
    uint32_t track, symbol, args;

    bool has_rate, is_flowing, was_updated;
    int64_t flows_until;
};

struct target_state {
    struct sampler_target target;
    enum source_status status;
    bool is_left;    // it has ended, and the type has dealt with that
    bool is_settled; // it has ended, and the trace has the last word on it
    char *reason;    // may be NULL
    uint64_t dropped;
    int64_t added_at; // 0 if it was there from the start
};

typedef VECTOR(struct event) event_queue; // `track` holds the series

struct sampler {
    const struct sampler_type *type;
    const char *source;
    struct sampler_options options; // its targets are a copy, for the sampler's thread alone
    struct stack_log *stacks;

    pthread_mutex_t lock; // of all below; never held during a call of the type's functions
    pthread_cond_t asked;
    int owners;
    enum sampler_phase phase, wanted;
    int64_t busy_since; // 0 between calls
    bool has_sampled, has_last_sample, has_amounts;
    int64_t asked_to_begin, asked_to_end; // 0 until then
    int64_t counts_from, counts_until;    // what the samples so far are sure to cover
    VECTOR(struct target_state) targets;
    struct target_state newcomer; // what was last said of all targets
    size_t first_changed;         // of the targets, since the copy was made; SIZE_MAX for none
    size_t adopted;               // how many targets the type has dealt with
    VECTOR(struct series_state) series; // the id is the index + 1
    event_queue queue;
    struct map tracks;
};

static void free_texts(struct series *series)
{
    free((char *)series->subject);
    free((char *)series->kind);
    free((char *)series->uuid);
    free((char *)series->name);
    free((char *)series->unit);
}

static void destroy(struct sampler *sampler)
{
    VECTOR_EACH (state, &sampler->series)
        free_texts(&state->series);
    vector_free(&sampler->series);
    vector_free(&sampler->queue);
    map_free(&sampler->tracks);
    stack_log_free(sampler->stacks);
    VECTOR_EACH (target, &sampler->targets)
        free(target->reason);
    vector_free(&sampler->targets);
    free(sampler->newcomer.reason);
    free((void *)sampler->options.targets);
    free(sampler);
}

static void release(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    bool is_last = !--sampler->owners;
    pthread_mutex_unlock(&sampler->lock);
    if (is_last)
        destroy(sampler);
}

uint32_t sampler_series(struct sampler *sampler, const struct series *series)
{
    struct series copy = *series;
    copy.subject = strdup(series->subject ?: "");
    copy.kind = strdup(series->kind ?: "");
    copy.uuid = strdup(series->uuid ?: "");
    copy.name = strdup(series->name);
    copy.unit = strdup(series->unit ?: "");
    HOLD(&sampler->lock);
    if (copy.subject && copy.kind && copy.uuid && copy.name && copy.unit &&
        sampler->series.count < MAX_SERIES &&
        vector_push(&sampler->series, (struct series_state){.series = copy}))
        return sampler->series.count;
    free_texts(&copy);
    return 0;
}

static void enqueue(struct sampler *sampler, uint32_t series, struct event event)
{
    event.track = series;
    if (!series || sampler->queue.count >= MAX_QUEUED || !vector_push(&sampler->queue, event))
        sampler->targets.items[series ? sampler->series.items[series - 1].series.target : 0]
            .dropped++;
}

static struct event reading(int64_t time, double value)
{
    struct event event = {.kind = EVENT_COUNTER, .start = time};
    if (fabs(value) < 0x1p62 && value == trunc(value)) {
        event.value = (int64_t)value;
    } else {
        event.flags = EVENT_REAL_VALUE;
        memcpy(&event.value, &value, sizeof(value));
    }
    return event;
}

void sampler_event(struct sampler *sampler, uint32_t series, struct event event)
{
    HOLD(&sampler->lock);
    enqueue(sampler, series, event);
}

void sampler_level(struct sampler *sampler, uint32_t series, int64_t time, double value)
{
    sampler_event(sampler, series, reading(time, value));
}

void sampler_amount(struct sampler *sampler, uint32_t series, int64_t from, int64_t to,
                    double amount)
{
    HOLD(&sampler->lock);
    if (!series)
        return enqueue(sampler, series, (struct event){0});
    struct series_state *state = &sampler->series.items[series - 1];
    if (amount != 0 || state->is_flowing || !state->has_rate)
        enqueue(sampler, series, reading(from, amount * SECOND / (double)MAX(to - from, 1)));
    sampler->has_amounts = state->has_rate = state->was_updated = true;
    state->is_flowing = amount != 0;
    state->flows_until = to;
}

static void end_stale_rates(struct sampler *sampler, double rate)
{
    VECTOR_EACH (state, &sampler->series) {
        if (state->is_flowing && !state->was_updated) {
            enqueue(sampler, state - sampler->series.items + 1, reading(state->flows_until, rate));
            state->is_flowing = false;
        }
        state->was_updated = false;
    }
}

static void set_status(struct target_state *target, enum source_status status, const char *reason)
{
    target->status = status;
    if (strcmp(target->reason ?: "", reason ?: "") == 0)
        return;
    free(target->reason);
    target->reason = reason ? strdup(reason) : NULL;
}

void sampler_status(struct sampler *sampler, size_t target, enum source_status status,
                    const char *format, ...)
{
    char reason[REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    HOLD(&sampler->lock);
    if (target != ALL_TARGETS)
        return set_status(&sampler->targets.items[target], status, reason);
    set_status(&sampler->newcomer, status, reason);
    VECTOR_EACH (state, &sampler->targets)
        if (!state->is_settled)
            set_status(state, status, reason);
}

void sampler_dropped(struct sampler *sampler, size_t target, uint64_t count)
{
    HOLD(&sampler->lock);
    sampler->targets.items[target].dropped += count;
}

void sampler_stack(struct sampler *sampler, size_t target, const struct stack_sample *sample)
{
    pthread_mutex_lock(&sampler->lock);
    uint32_t process = sampler->targets.items[target].target.process;
    pthread_mutex_unlock(&sampler->lock);
    if (!stack_log_add(sampler->stacks, process, sample))
        sampler_dropped(sampler, target, 1);
}

bool sampler_is_wanted(struct sampler *sampler)
{
    HOLD(&sampler->lock);
    return sampler->wanted >= SAMPLER_SAMPLING;
}

/** With the lock held. False when out of memory. */
static bool copy_targets(struct sampler *sampler)
{
    size_t count = sampler->targets.count;
    struct sampler_target *copy =
        reallocarray((void *)sampler->options.targets, count + 1, sizeof(*copy));
    if (!copy)
        return false;
    for (size_t i = MIN(sampler->first_changed, sampler->options.target_count); i < count; i++)
        copy[i] = sampler->targets.items[i].target;
    sampler->options.targets = copy;
    sampler->options.target_count = count;
    sampler->first_changed = SIZE_MAX;
    return true;
}

/** Likewise. */
static void follow_targets(struct sampler *sampler, void *state)
{
    for (size_t first; (first = sampler->first_changed) != SIZE_MAX && copy_targets(sampler);) {
        pthread_mutex_unlock(&sampler->lock);
        if (sampler->type->retarget)
            sampler->type->retarget(sampler, state);
        pthread_mutex_lock(&sampler->lock);
        sampler->adopted = sampler->options.target_count;
        for (size_t i = first; i < sampler->adopted; i++)
            sampler->targets.items[i].is_left = sampler->options.targets[i].has_ended;
    }
}

/** Returns the time from this sample to the next. */
static int64_t take_sample(struct sampler *sampler, void *state)
{
    const struct sampler_type *type = sampler->type;
    int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    type->sample(sampler, state);
    double cost = (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
    // The first one sets things up, and says little of the others.
    bool is_limited = type->most_load > 0 && sampler->has_sampled;
    return MAX(type->interval, is_limited ? (int64_t)(cost / type->most_load) : 0);
}

/** Called with the lock held. */
static void wait_for_next(struct sampler *sampler, void *state, int64_t began, int64_t interval)
{
    for (;;) {
        follow_targets(sampler, state);
        bool is_ending = sampler->wanted == SAMPLER_ENDED;
        int64_t due = began + (is_ending ? MIN(interval, SHORTEST_INTERVAL) : interval);
        if (clock_now() >= due)
            return;
        struct timespec until = timespec_of(due);
        pthread_cond_timedwait(&sampler->asked, &sampler->lock, &until);
    }
}

/** Likewise. */
static void sample_until_ended(struct sampler *sampler, void *state)
{
    for (bool is_last = false; !is_last;) {
        is_last = sampler->wanted == SAMPLER_ENDED;
        int64_t began = sampler->busy_since = clock_now();
        pthread_mutex_unlock(&sampler->lock);
        int64_t interval = take_sample(sampler, state);
        pthread_mutex_lock(&sampler->lock);
        sampler->busy_since = 0;
        sampler->counts_from = sampler->counts_from ?: clock_now();
        sampler->counts_until = began;
        sampler->has_sampled = true;
        sampler->has_last_sample = is_last;
        sampler->phase = SAMPLER_SAMPLING;
        end_stale_rates(sampler, 0);
        if (!is_last)
            wait_for_next(sampler, state, began, interval);
    }
    end_stale_rates(sampler, NAN);
}

/** Likewise. False if it is asked to end first. */
static bool wait_for_work(struct sampler *sampler, void *state)
{
    for (;; pthread_cond_wait(&sampler->asked, &sampler->lock)) {
        follow_targets(sampler, state);
        if (sampler->wanted == SAMPLER_ENDED)
            return false;
        if (sampler->wanted == SAMPLER_SAMPLING && sampler->options.target_count)
            return true;
    }
}

static void *run(void *context)
{
    struct sampler *sampler = context;
    void *state = NULL;
    SCOPED(error) struct error *error = sampler->type->start(sampler, &sampler->options, &state);
    if (error)
        sampler_status(sampler, ALL_TARGETS, SOURCE_UNAVAILABLE, "%s", error->message);

    pthread_mutex_lock(&sampler->lock);
    sampler->busy_since = 0;
    sampler->phase = error ? SAMPLER_ENDED : SAMPLER_READY;
    if (!error && wait_for_work(sampler, state))
        sample_until_ended(sampler, state);
    pthread_mutex_unlock(&sampler->lock);

    if (state)
        sampler->type->stop(state);
    pthread_mutex_lock(&sampler->lock);
    sampler->phase = SAMPLER_ENDED;
    pthread_mutex_unlock(&sampler->lock);
    release(sampler);
    return NULL;
}

static int start_thread(struct sampler *sampler)
{
    pthread_t thread;
    return thread_start(&thread, run, sampler) ?: pthread_detach(thread);
}

struct error *sampler_open(const struct sampler_type *type, const char *source,
                           const struct sampler_options *options, struct sampler **out)
{
    struct sampler *sampler = malloc(sizeof(*sampler));
    if (!sampler)
        return error_no_memory();
    *sampler = (struct sampler){
        .type = type,
        .source = source,
        .options = *options,
        .stacks = stack_log_new(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .owners = 2,
        .wanted = SAMPLER_READY,
        .busy_since = clock_now(),
        .adopted = options->target_count,
    };
    sampler->options.targets = NULL;
    bool has_room = sampler->stacks;
    for (size_t i = 0; i < options->target_count; i++)
        has_room &=
            vector_push(&sampler->targets, (struct target_state){.target = options->targets[i]});
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler->asked, &attributes);

    int failure = has_room && copy_targets(sampler) ? start_thread(sampler) : ENOMEM;
    if (failure) {
        destroy(sampler);
        return error_os(failure, "cannot start a thread for the source %s", source);
    }
    *out = sampler;
    return NULL;
}

static void note_change(struct sampler *sampler, const struct target_state *state)
{
    sampler->first_changed = MIN(sampler->first_changed, (size_t)(state - sampler->targets.items));
    pthread_cond_signal(&sampler->asked);
}

void sampler_add_target(struct sampler *sampler, struct sampler_target target)
{
    HOLD(&sampler->lock);
    if (!vector_push(&sampler->targets,
                     (struct target_state){.target = target, .added_at = clock_now()}))
        return;
    set_status(vector_last(&sampler->targets), sampler->newcomer.status, sampler->newcomer.reason);
    note_change(sampler, vector_last(&sampler->targets));
}

bool sampler_has_targets(struct sampler *sampler)
{
    HOLD(&sampler->lock);
    return sampler->adopted == sampler->targets.count || !sampler->type->retarget ||
           sampler->phase == SAMPLER_STARTING || sampler->phase == SAMPLER_ENDED;
}

void sampler_end_target(struct sampler *sampler, uint32_t process)
{
    HOLD(&sampler->lock);
    for (size_t i = sampler->targets.count; i-- > 0;) {
        struct target_state *state = &sampler->targets.items[i];
        if (state->target.process == process) {
            state->target.has_ended = true;
            return note_change(sampler, state);
        }
    }
}

void sampler_request(struct sampler *sampler, enum sampler_phase phase)
{
    HOLD(&sampler->lock);
    sampler->wanted = MAX(sampler->wanted, phase);
    if (phase >= SAMPLER_SAMPLING && !sampler->asked_to_begin)
        sampler->asked_to_begin = clock_now();
    if (phase == SAMPLER_ENDED && !sampler->asked_to_end)
        sampler->asked_to_end = clock_now();
    pthread_cond_signal(&sampler->asked);
}

enum sampler_phase sampler_phase(struct sampler *sampler)
{
    HOLD(&sampler->lock);
    return sampler->phase;
}

/** With the lock held. A process that has just arrived may be sampled before the trace has it. */
static uint32_t process_of(const struct sampler *sampler, size_t target,
                           struct trace_writer *writer)
{
    uint32_t process = sampler->targets.items[target].target.process;
    trace_writer_reserve_process(writer, process);
    return process;
}

static uint32_t track_of(struct sampler *sampler, const struct series *series,
                         struct trace_writer *writer)
{
    struct trace_track track = {
        .process = process_of(sampler, series->target, writer),
        .type = series->of_host ? TRACK_HOST : TRACK_PROCESS,
        .id = series->is_detail, // apart, so that the timeline need not read them
        .device = series->of_device ? series->device : UNKNOWN,
        .name = sampler->source,
    };
    uint64_t *known = map_slot(
        &sampler->tracks,
        map_pair(4 * track.process + 2 * series->is_detail + series->of_host, track.device));
    if (known && !*known)
        *known = trace_writer_track(writer, &track) + 1;
    return known ? *known - 1 : trace_writer_track(writer, &track);
}

static void write_series(struct sampler *sampler, struct series_state *state,
                         struct trace_writer *writer)
{
    const struct series *series = &state->series;
    char name[256];
    snprintf(name, sizeof(name), "%s%s%s", series->subject, *series->subject ? ": " : "",
             series->name);
    struct arg args[6];
    size_t count = 0;
    if (*series->unit)
        args[count++] = (struct arg){"unit", ARG_TEXT, .text = series->unit};
    if (*series->subject)
        args[count++] = (struct arg){"subject", ARG_TEXT, .text = series->subject};
    if (series->subject_id)
        args[count++] = (struct arg){"subject_id", ARG_INTEGER, .integer = series->subject_id};
    if (*series->kind)
        args[count++] = (struct arg){"kind", ARG_TEXT, .text = series->kind};
    if (*series->uuid)
        args[count++] = (struct arg){"uuid", ARG_TEXT, .text = series->uuid};
    if (series->is_detail)
        args[count++] = (struct arg){"detail", ARG_INTEGER, .integer = 1};
    state->track = track_of(sampler, series, writer);
    state->symbol = trace_writer_symbol(writer, &(struct symbol){.name = name});
    state->args = trace_writer_args(writer, args, count);
    state->is_written = true;
}

static event_queue take_queue(struct sampler *sampler, struct trace_writer *writer)
{
    HOLD(&sampler->lock);
    event_queue queue = sampler->queue;
    sampler->queue = (event_queue){0};
    VECTOR_EACH (event, &queue) {
        struct series_state *state = &sampler->series.items[event->track - 1];
        if (!state->is_written)
            write_series(sampler, state, writer);
        event->track = state->track;
        event->symbol = state->symbol;
        event->args = state->args;
    }
    return queue;
}

size_t sampler_drain(struct sampler *sampler, struct trace_writer *writer)
{
    bool has_ended = sampler_phase(sampler) == SAMPLER_ENDED;
    size_t stacks = stack_log_drain(sampler->stacks, writer);
    if (has_ended)
        stack_log_end_frames(sampler->stacks, writer);
    // Without the lock, since the disk may be slow.
    SCOPED(vector) event_queue queue = take_queue(sampler, writer);
    VECTOR_EACH (event, &queue)
        trace_writer_event(writer, event);
    return queue.count + stacks;
}

void sampler_end_frames(struct sampler *sampler, struct trace_writer *writer)
{
    stack_log_end_frames(sampler->stacks, writer);
}

static void add_shortfall(struct buffer *reason, const char *edge, int64_t time)
{
    buffer_printf(reason,
                  "%sthe %s reading came late, so totals lack up to the capture's %s %.1f s",
                  reason->size ? "; " : "", edge, edge, (double)time / SECOND);
}

/** Amounts count from one sample to another, so a late one makes totals too small. */
static const char *with_shortfalls(const struct sampler *sampler, const struct target_state *target,
                                   const char *reason, struct buffer *room)
{
    int64_t late = sampler->counts_from - MAX(sampler->asked_to_begin, target->added_at);
    buffer_text(room, reason ?: "");
    if (late > SAMPLER_TOLERANCE)
        add_shortfall(room, "first", late);
    if (sampler->asked_to_end && !sampler->has_last_sample && !target->is_left &&
        clock_now() - sampler->asked_to_end > SAMPLER_TOLERANCE)
        add_shortfall(room, "last", MAX(sampler->asked_to_end - sampler->counts_until, 0));
    return buffer_string(room);
}

bool sampler_describe(struct sampler *sampler, struct trace_writer *writer)
{
    HOLD(&sampler->lock);
    int64_t stalled = sampler->busy_since ? clock_now() - sampler->busy_since : 0;
    bool any = false;
    char stuck[REASON_SIZE];
    snprintf(stuck, sizeof(stuck),
             "a reading had not returned after %.0f s; the driver or the kernel is stuck",
             (double)stalled / SECOND);
    for (size_t i = 0; i < sampler->targets.count; i++) {
        struct target_state *target = &sampler->targets.items[i];
        bool is_recorded = target->status == SOURCE_RECORDED;
        any |= is_recorded && sampler->has_sampled;
        if (target->is_settled)
            continue;
        struct trace_source source = {process_of(sampler, i, writer), sampler->source,
                                      sampler->has_sampled ? target->status : SOURCE_UNAVAILABLE,
                                      target->reason, target->dropped};
        if (is_recorded && stalled > LONG_CALL)
            source.reason = stuck;
        else if (is_recorded && !sampler->has_sampled)
            source.reason = "the capture ended before the first reading; record for longer";
        SCOPED(buffer) struct buffer room = {0};
        if (is_recorded && sampler->has_sampled && sampler->has_amounts)
            source.reason = with_shortfalls(sampler, target, source.reason, &room);
        trace_writer_source(writer, &source);
        target->is_settled = (target->is_left && sampler->has_sampled) ||
                             (target->target.has_ended && sampler->phase == SAMPLER_ENDED);
        if (target->is_settled)
            free(TAKE(target->reason));
    }
    return any;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_request(sampler, SAMPLER_ENDED);
    release(sampler);
}
