#include "record/engine.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "import/formats.h"
#include "process/headroom.h"
#include "process/probe_memory.h"
#include "record/recording.h"
#include "trace/clip.h"
#include "trace/times.h"

#define SAVING_PATIENCE (120 * SECOND)
#define OUTPUT_NAME "torch.profiler's output"

static const struct wire_engine *engine_of(const struct recording *recording)
{
    static const struct wire_engine none;
    return recording->feed ? &recording->channel->shared->reply.engine : &none;
}

void engine_set_limit(struct channel *channel, size_t count)
{
    int64_t spare = MAX(headroom_available(channel->pid) - HEADROOM_MINIMUM, 0);
    channel->shared->request.engine_bytes = MIN(WIRE_ENGINE_MOST_BYTES, spare / 2 / (int64_t)count);
}

bool engine_is_running(const struct recording *recording)
{
    return engine_of(recording)->state == WIRE_ENGINE_RUNNING;
}

static int64_t time_of_stop(const struct recording *recording)
{
    return recording->engine.stopped_at ?: recording->channel->shared->reply.stopped_at;
}

void engine_poll(struct recording *recording)
{
    struct engine_output *output = &recording->engine;
    if (recording->feed)
        output->stopped_at = time_of_stop(recording);
    if (output->is_open || engine_of(recording)->state == WIRE_ENGINE_UNUSED)
        return;
    output->fd = probe_memory_open_output(recording->channel->pid, engine_of(recording)->fd);
    output->is_open = output->fd >= 0;
}

bool engine_is_awaited(const struct recording *recording)
{
    uint32_t state = engine_of(recording)->state;
    if (state != WIRE_ENGINE_RUNNING && state != WIRE_ENGINE_SAVING)
        return false;
    int64_t stopped_at = feed_time(recording->feed, time_of_stop(recording));
    int64_t patience = state == WIRE_ENGINE_SAVING ? SAVING_PATIENCE : WIRE_ENGINE_PATIENCE;
    return llabs(clock_now() - stopped_at) < patience && !channel_gone(recording->channel);
}

/** Holes and gzip would let a job that spends little keep us reading for ever. */
static bool is_plain_text(int json)
{
    struct stat status;
    unsigned char first = ' ';
    return fstat(json, &status) == 0 && status.st_size <= status.st_blocks * S_BLKSIZE &&
           pread(json, &first, 1, 0) >= 0 && (isspace(first) || isgraph(first));
}

static struct error *convert(int json, struct trace **out)
{
    SCOPED(fd) int tap = memfd_create("gputap-converted", MFD_CLOEXEC);
    if (tap < 0 || fcntl(json, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_WRITE) != 0)
        return error_os(errno, "cannot read " OUTPUT_NAME);
    if (!is_plain_text(json))
        return error_new(ERROR_FORMAT, OUTPUT_NAME " is not plain JSON; try --engine native");
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    struct error *error = trace_writer_open(fcntl(tap, F_DUPFD_CLOEXEC, 0), OUTPUT_NAME, &writer);
    if (error)
        return error;
    struct import_job job = {
        .path = OUTPUT_NAME, .writer = writer, .progress = &(struct import_progress){0}};
    if ((error = import_chrome(&job, fcntl(json, F_DUPFD_CLOEXEC, 0))) ||
        (error = trace_writer_close(TAKE(writer))))
        return error;
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", tap);
    if (!(error = trace_open(&(const char *){path}, 1, out)))
        trace_adopt_fd(*out, take_fd(&tap));
    return error;
}

/** Steps are the probe's to find, and the profiler's other rows are about itself. */
static uint32_t place_track(void *feed, const struct trace_track *track)
{
    return track->type == TRACK_THREAD   ? feed_thread_track(feed, track->id)
           : track->type == TRACK_STREAM ? feed_stream_track(feed, track->device, track->id)
                                         : GRAFT_NOWHERE;
}

static struct error *graft(struct recording *recording, const struct trace *trace, int64_t end)
{
    // Kineto's times are the wall clock's, counted from the anchor.
    const struct wire_reply *reply = &recording->channel->shared->reply;
    int64_t base = trace->anchors.count ? trace->anchors.items[0].wall_time : 0;
    int64_t elapsed = (uint64_t)base - reply->wall_time;
    int64_t start = feed_time(recording->feed, reply->recording_since);
    return trace_graft(trace, recording->writer,
                       &(struct graft){
                           .process = recording->process,
                           .shift = time_add(feed_time(recording->feed, reply->time), elapsed),
                           .window = {start, end},
                           .place_track = place_track,
                           .context = recording->feed,
                       });
}

static const char *why_undelivered(const struct recording *recording)
{
    const struct wire_engine *engine = engine_of(recording);
    if (engine->ending == WIRE_ENGINE_ORPHANED)
        return "the thread that ran torch.profiler ended, and its events with it; attach while a "
               "lasting thread runs the model";
    if (recording->gone_at || channel_gone(recording->channel))
        return "the process ended before torch.profiler had written its events; record a shorter "
               "window";
    if (engine->state == WIRE_ENGINE_RUNNING || engine->ending == WIRE_ENGINE_GAVE_WAY)
        return "torch.profiler hands over its events when the thread that started it runs Python "
               "again, and that thread was asleep or stuck; end the capture while the job works";
    return "torch.profiler did not deliver its events; try a shorter capture, or --engine native";
}

void engine_read(struct recording *recording, int64_t end)
{
    struct engine_output *output = &recording->engine;
    uint32_t state = engine_of(recording)->state;
    if (state == WIRE_ENGINE_UNUSED || state == WIRE_ENGINE_PLANNED)
        return;
    SCOPED(trace) struct trace *trace = NULL;
    output->failure = state == WIRE_ENGINE_SAVED && output->is_open
                          ? convert(output->fd, &trace)
                          : error_new(ERROR_FAILED, "%s", why_undelivered(recording));
    if (trace)
        output->failure = graft(recording, trace, end);
    output->is_read = !output->failure;
    if (output->is_open)
        close(output->fd);
    output->is_open = false;
}

void engine_describe(const struct recording *recording, enum wire_source which,
                     struct trace_source *source)
{
    const struct engine_output *output = &recording->engine;
    const struct wire_engine *engine = engine_of(recording);
    if (source->status != SOURCE_RECORDED || !(engine->sources & SOURCE_BIT(which)))
        return;
    if (!output->is_read) {
        source->status = SOURCE_UNAVAILABLE;
        source->reason = output->failure ? output->failure->message
                                         : "gputap ended before it had read " OUTPUT_NAME;
    } else if (which == WIRE_SOURCE_TORCH && !engine->all_threads) {
        source->reason = "torch.profiler followed one thread and its backward passes; it follows "
                         "all in recent torch, unless -t has memory or it records an NVIDIA GPU";
    }
}

size_t engine_args(const struct recording *recording, struct arg *args)
{
    static const char *const reasons[] = {
        [WIRE_CHOSEN_ON_REQUEST] = "asked for",
        [WIRE_CHOSEN_FOR_ROCM] = "the job runs on ROCm",
        [WIRE_CHOSEN_FOR_SELF_TEST] = "this torch failed gputap's self-test",
    };
    const struct wire_engine *engine = engine_of(recording);
    uint32_t choice = engine->choice;
    bool chosen = choice != WIRE_NOT_CHOSEN && choice < COUNT_OF(reasons);
    args[0] = (struct arg){"engine", ARG_TEXT, .text = chosen ? "torch" : "native"};
    if (!chosen)
        return 1;
    args[1] = (struct arg){"engine_reason", ARG_TEXT, .text = reasons[choice]};
    args[2] = (struct arg){"engine_stop_ns", ARG_INTEGER, .integer = engine->stop_duration};
    return args[2].integer > 0 ? 3 : 2;
}

const char *engine_early_end(const struct recording *recording)
{
    uint32_t ending = engine_of(recording)->ending;
    switch (ending) {
    case WIRE_ENGINE_FULL:
        return recording->channel->shared->request.engine_bytes < WIRE_ENGINE_MOST_BYTES
                   ? "made as many operators as torch.profiler can keep in the memory that is "
                     "free; raise the job's memory limit for a longer capture"
                   : "made as many operators as torch.profiler may keep in its memory";
    case WIRE_ENGINE_OUT_OF_TIME:
        return "ran torch.profiler for as long as it may where operators cannot be counted: 3 s, "
               "or less if memory is short";
    case WIRE_ENGINE_GAVE_WAY:
        return "started its own profiler, and gputap's gave way";
    case WIRE_ENGINE_ORPHANED:
        return "ended the thread that ran torch.profiler";
    default:
        return "exited";
    }
}

void engine_output_free(struct engine_output *output)
{
    if (output->is_open)
        close(output->fd);
    error_free(output->failure);
}
