#include "record/recording.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/proc.h"
#include "process/seccomp.h"
#include "record/capture.h"
#include "trace/rotated.h"

static const struct wire_reply *reply_of(const struct recording *recording)
{
    return &recording->channel->shared->reply;
}

static void copy_text(char *out, const char *shared, size_t size)
{
    memcpy(out, shared, size);
    out[size - 1] = '\0';
}

static struct trace_process process_of(const struct recording *recording)
{
    return (struct trace_process){
        .host = recording->host,
        .pid = recording->target->pid,
        .container_pid = recording->target->container_pid,
        .rank = recording_rank(recording),
        .command = recording->target->command,
    };
}

bool recording_copy_target(struct recording *recording, const struct target *target)
{
    struct target *copy = malloc(sizeof(*copy));
    if (!copy)
        return false;
    *copy = *target;
    recording->target = recording->own_target = copy;
    return (copy->command = strdup(target->command ?: ""));
}

/** Returns the sources for which the job's seccomp filters would not kill it. */
static uint32_t vet_sources(struct recording *recording, uint32_t sources)
{
    pid_t pid = recording->target->pid;
    struct error **refusals = recording->refusals;
    if (sources & SOURCE_BIT(WIRE_SOURCE_OSRT))
        refusals[WIRE_SOURCE_OSRT] =
            seccomp_check_calls(pid, osrt_calls) ?: seccomp_check_calls(pid, native_stack_calls);
    if (sources & SOURCE_BIT(WIRE_SOURCE_HEAP))
        refusals[WIRE_SOURCE_HEAP] = seccomp_check_calls(pid, native_stack_calls);
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)
        if (refusals[source])
            sources &= ~SOURCE_BIT(source);
    return sources;
}

void recording_ask(struct recording *recording, const struct capture_options *options)
{
    recording->sources = options->sources | 1 << WIRE_SOURCE_STEPS;
    recording->has_step_entry = options->step_entry;
    recording->rotation_key = options->rotation ? clock_read(CLOCK_REALTIME) : 0;
    if (!recording->channel)
        return;
    if (options->settings.trigger &&
        (recording->failure = seccomp_check_calls(recording->target->pid, range_calls))) {
        channel_begin(recording->channel, 0, NULL);
        return channel_request(recording->channel, WIRE_PHASE_STOP);
    }
    channel_configure(recording->channel, options->engine, &options->settings);
    channel_begin(recording->channel, vet_sources(recording, options->sources),
                  options->step_entry);
}

void recording_enter(struct recording *recording, struct trace_writer *writer, uint32_t host)
{
    recording->writer = writer;
    recording->host = host;
    struct trace_process process = process_of(recording);
    if (recording->arrived_at) {
        trace_writer_reserve_process(writer, recording->process);
        trace_writer_update_process(writer, recording->process, &process);
    } else if (!recording->is_in_trace) {
        recording->process = trace_writer_process(writer, &process);
    }
}

static void start_decoding(struct recording *recording)
{
    struct channel *channel = recording->channel;
    recording->clock_offset =
        channel_clock_offset(reply_of(recording)->time, reply_of(recording)->wall_time);
    struct feed *feed = feed_create(&(struct feed_options){
        .shared = channel->shared,
        .writer = recording->writer,
        .process = recording->process,
        .pid = channel->pid,
        .rights = channel->rights,
        .own_pid_namespace = recording->target->container_pid >= 0,
        .clock_offset = recording->clock_offset,
    });
    recording->pool = feed ? pool_create(channel->shared, channel->capture, feed) : NULL;
    if (!recording->pool) {
        feed_destroy(feed);
        return;
    }
    recording->feed = feed;
    pool_steps(recording->pool)->only_entries = recording->has_step_entry;
}

static size_t drain(struct recording *recording)
{
    size_t bytes = pool_drain(recording->pool);
    recording->probe_rank = reply_of(recording)->rank;
    recording->all_on_since = reply_of(recording)->all_on_since;
    return bytes;
}

size_t recording_poll(struct recording *recording)
{
    if (!recording->channel || recording->is_finished)
        return 0;
    if (!recording->feed && channel_answered(recording->channel))
        start_decoding(recording);
    engine_poll(recording);
    if (recording_live(recording) && channel_gone(recording->channel))
        recording->gone_at = recording->channel->last_heard;
    return recording->feed ? drain(recording) : 0;
}

bool recording_live(const struct recording *recording)
{
    return recording->channel && !recording->gone_at &&
           !(recording->feed && reply_of(recording)->phase == WIRE_PHASE_IDLE);
}

static bool has_ended_by(const struct recording *recording, enum wire_ending ending)
{
    return recording->feed && reply_of(recording)->phase == WIRE_PHASE_IDLE &&
           reply_of(recording)->ending == ending;
}

bool recording_exited(const struct recording *recording)
{
    return has_ended_by(recording, WIRE_ENDED_BY_EXIT);
}

bool recording_gave_up(const struct recording *recording)
{
    return has_ended_by(recording, WIRE_ENDED_BY_SILENCE);
}

bool recording_process_runs(const struct recording *recording)
{
    return proc_runs(recording->target->pid);
}

bool recording_has_on(const struct recording *recording, enum wire_source source)
{
    return recording->feed && reply_of(recording)->sources[source].state == WIRE_SOURCE_ON;
}

bool recording_prepared(const struct recording *recording, enum wire_source source)
{
    return recording->feed && reply_of(recording)->sources[source].state != WIRE_SOURCE_STARTING;
}

int64_t recording_since(const struct recording *recording)
{
    return recording->all_on_since ? feed_time(recording->feed, recording->all_on_since) : 0;
}

void recording_set_deadline(struct recording *recording, int64_t time)
{
    if (recording->feed)
        recording->channel->shared->request.deadline = time - recording->clock_offset;
}

int recording_rank(const struct recording *recording)
{
    if (recording->is_in_trace && recording->target->rank >= 0)
        return recording->target->rank;
    int rank = recording->feed ? recording->probe_rank : UNKNOWN;
    return rank >= 0 ? rank : recording->target->rank;
}

static uint64_t dropped_by(const struct recording *recording, enum wire_source source)
{
    if (!recording->feed)
        return 0;
    return reply_of(recording)->sources[source].dropped + pool_rejected(recording->pool, source);
}

uint64_t recording_dropped(const struct recording *recording)
{
    uint64_t dropped = 0;
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)
        dropped += dropped_by(recording, source);
    return dropped;
}

const struct step_log *recording_steps(const struct recording *recording)
{
    static const struct step_log empty;
    return recording->feed ? pool_steps(recording->pool) : &empty;
}

bool recording_step_problem(const struct recording *recording, char reason[WIRE_TEXT_SIZE])
{
    if (!recording->feed)
        return false;
    const struct wire_source_status *status = &reply_of(recording)->sources[WIRE_SOURCE_STEPS];
    copy_text(reason, status->reason, WIRE_TEXT_SIZE);
    return status->state == WIRE_SOURCE_UNAVAILABLE;
}

static void describe_source(const struct recording *recording, int listed)
{
    bool is_asked = recording->sources & SOURCE_BIT(listed);
    if (is_asked && all_sources[listed].sampler)
        return; // its sampler does
    int which = listed == SOURCE_FLOPS ? WIRE_SOURCE_SHAPES : listed;
    char reason[WIRE_TEXT_SIZE];
    struct trace_source source = {
        .process = recording->process,
        .name = all_sources[listed].name,
        .status = SOURCE_UNAVAILABLE,
        .dropped = listed < WIRE_SOURCE_COUNT ? dropped_by(recording, which) : 0,
    };
    if (!is_asked) {
        source.status = SOURCE_OFF;
        source.reason = SOURCE_NOT_ASKED;
    } else if (recording->failure) {
        source.reason = recording->failure->message;
    } else if (recording->refusals[which]) {
        source.reason = recording->refusals[which]->message;
    } else if (!recording->feed) {
        source.reason = "the probe did not answer; the process is stopped, frozen or gone";
    } else {
        const struct wire_source_status *status = &reply_of(recording)->sources[which];
        uint32_t state = status->state;
        copy_text(reason, status->reason, sizeof(reason));
        source.reason = state == WIRE_SOURCE_STARTING ? all_sources[which].never_prepared : reason;
        bool by_ranges = which == WIRE_SOURCE_STEPS && recording_steps(recording)->last_progress;
        if (state == WIRE_SOURCE_ON || by_ranges)
            source.status = SOURCE_RECORDED;
        engine_describe(recording, which, &source);
    }
    trace_writer_source(recording->writer, &source);
}

/** There is room for one more. */
static uint32_t write_args(const struct recording *recording, struct arg *args, size_t count)
{
    char key[48];
    snprintf(key, sizeof(key), "%d-%" PRId64, recording->target->pid, recording->rotation_key);
    if (recording->rotation_key)
        args[count++] = (struct arg){ROTATION_KEY, ARG_TEXT, .text = key};
    // A ledger would remember the key of every process that ever was.
    return trace_writer_fleeting_args(recording->writer, args, count);
}

static uint32_t process_args(const struct recording *recording)
{
    static const char *const version_keys[] = {[WIRE_SOURCE_GPU] = "cuda",
                                               [WIRE_SOURCE_TORCH] = "torch",
                                               [WIRE_SOURCE_PYSTACK] = "python"};
    const struct wire_reply *reply = reply_of(recording);
    char versions[COUNT_OF(version_keys)][sizeof(reply->sources->version)];
    struct arg args[COUNT_OF(version_keys) + 5 + ENGINE_MAX_ARGS];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(version_keys); i++) {
        copy_text(versions[i], reply->sources[i].version, sizeof(versions[i]));
        if (*versions[i])
            args[count++] = (struct arg){version_keys[i], ARG_TEXT, .text = versions[i]};
    }
    count += engine_args(recording, args + count);
    const char *boundary = step_log_boundary(recording_steps(recording));
    if (boundary)
        args[count++] = (struct arg){"step_boundary", ARG_TEXT, .text = boundary};
    int world_size = reply->world_size;
    if (world_size > 0)
        args[count++] = (struct arg){"world_size", ARG_INTEGER, .integer = world_size};
    if (recording->unrecorded_steps) {
        args[count++] =
            (struct arg){"unrecorded_step_ns", ARG_INTEGER, .integer = recording->unrecorded_step};
        args[count++] =
            (struct arg){"unrecorded_steps", ARG_INTEGER, .integer = recording->unrecorded_steps};
    }
    return write_args(recording, args, count);
}

void recording_describe(const struct recording *recording)
{
    struct trace_process process = process_of(recording);
    process.args =
        recording->feed ? process_args(recording) : write_args(recording, &(struct arg){0}, 0);
    trace_writer_update_process(recording->writer, recording->process, &process);
    for (int source = 0; source < SOURCE_COUNT; source++)
        describe_source(recording, source);
}

int64_t recording_finish(struct recording *recording, int64_t latest)
{
    if (!recording->feed)
        return 0;
    // The second drain pairs the spans that ended on another thread.
    drain(recording);
    drain(recording);
    int64_t stopped_at = reply_of(recording)->stopped_at;
    int64_t end = stopped_at ? feed_time(recording->feed, stopped_at) : recording->gone_at ?: latest;
    end = MIN(end, latest);
    pool_finish(recording->pool, end);
    engine_read(recording, end);
    return end;
}

const char *recording_early_end(const struct recording *recording)
{
    if (!recording->feed)
        return NULL;
    const struct wire_reply *reply = reply_of(recording);
    if (!reply->stopped_at)
        return recording->gone_at
                   ? "ended abruptly: it crashed, was killed, or called _exit or exec"
                   : "stopped answering; it may be stopped or frozen";
    if (reply->ending == WIRE_ENDED_BY_SILENCE)
        return "switched its hooks off, because gputap was stopped or starved for 2 s";
    if (reply->ending == WIRE_ENDED_BY_ENGINE)
        return engine_early_end(recording);
    return reply->ending == WIRE_ENDED_BY_EXIT ? "exited" : NULL;
}

void recording_free(struct recording *recording)
{
    engine_output_free(&recording->engine);
    pool_destroy(recording->pool);
    feed_destroy(recording->feed);
    channel_close(recording->channel);
    error_free(recording->failure);
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)
        error_free(recording->refusals[source]);
    if (recording->own_target)
        free(recording->own_target->command);
    free(recording->own_target);
}
