#include "diagnose/examine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/random.h"
#include "diagnose/hang/motion.h"

#define ROUND (SECOND / 2)

typedef VECTOR(uint32_t) job_list;

/** The jobs all of whose workers the evidence so far shows moving. */
static struct error *find_moving_jobs(struct examination *examination, const char *path,
                                      job_list *moving, bool *all_move)
{
    trace_writer_flush(examination->writer);
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(memory) bool *moves = NULL;
    SCOPED(map) struct map still = {0};
    struct error *error = trace_open(&path, 1, &trace) ?: motion_find(trace, &moves);
    if (error)
        return error;
    VECTOR_EACH (examinee, &examination->examinees) {
        uint64_t *is_still = examinee->role == ROLE_WORKER ? map_slot(&still, examinee->job) : NULL;
        if (is_still)
            *is_still |= examinee->process >= trace->processes.count || !moves[examinee->process];
    }
    moving->count = 0;
    for (size_t i = 0; i < still.capacity; i++)
        if (still.entries[i].used && !still.entries[i].value)
            examination->failed |= !vector_push(moving, still.entries[i].key);
    *all_move = moving->count == still.count;
    // The watch may end on this, so a pause at its close must not undo it.
    VECTOR_EACH (examinee, &examination->examinees)
        if (examinee->role == ROLE_WORKER && *all_move)
            examination_note(examination, examinee->process, "moving", NULL, 0);
    return NULL;
}

/** Ends early once there is no hang to find. */
static struct error *watch_from_outside(struct examination *examination,
                                        const struct examine_request *request, const char *path,
                                        job_list *moving)
{
    SCOPED(observer) struct observer *observer = NULL;
    SCOPED(flight_reader) struct flight_reader *flight = NULL;
    struct error *error =
        observer_open(examination, &observer) ?: flight_reader_open(examination, &flight);
    if (error)
        return error;
    flight_reader_count(flight);
    bool all_move = false;
    for (int64_t left = request->duration, end = clock_now() + left;
         !error && !all_move && left > 0 && !*request->interrupted; left = end - clock_now()) {
        observer_watch(observer, MIN(left, ROUND));
        flight_reader_count(flight);
        error = find_moving_jobs(examination, path, moving, &all_move);
    }
    observer_conclude(observer);
    flight_reader_conclude(flight);
    flight_reader_count(flight);
    // The closing samples may tell more.
    return error || all_move ? error : find_moving_jobs(examination, path, moving, &all_move);
}

static const char *obstacle_to_recording(const struct examine_request *request)
{
    if (request->stays_outside)
        return "comparing ranks and steps takes the probe; leave out --no-probe";
    if (!request->duration)
        return "comparing ranks and steps takes time; give a duration above 0";
    return *request->interrupted ? "the examination was interrupted; run it again" : NULL;
}

static struct error *examine_host(struct examination *examination,
                                  const struct examine_request *request, const char *path)
{
    SCOPED(gpu_check) struct gpu_check *gpus = NULL;
    SCOPED(vector) job_list moving = {0};
    struct error *error = request->has_no_jobs ? NULL : jobs_choose(examination, &request->jobs);
    if (error || (error = gpu_check_open(examination, &gpus)))
        return error;
    VECTOR_EACH (gap, &request->gaps)
        examination_gap(examination, examination->host_process, gap->weight, gap->subject, "%s",
                        gap->reason);
    request->announce("Looking from outside");
    if ((error = watch_from_outside(examination, request, path, &moving)))
        return error;
    const char *obstacle = obstacle_to_recording(request);
    if (moving.count && !obstacle) {
        request->announce("Recording, as there is progress");
        moving_jobs_record(examination, moving.items, moving.count, request->duration,
                           request->step_entry);
    } else if (moving.count) {
        examination_gap(examination, examination->host_process, GAP_MATTERS, "speed", "%s",
                        obstacle);
    }
    gpu_check_conclude(gpus);
    if (!request->kernel_logs.count)
        kernel_log_read_own(examination);
    return NULL;
}

static void describe_item(const struct examine_request *request, struct buffer *item)
{
    const struct job_choice *jobs = &request->jobs;
    if (jobs->prefix)
        buffer_printf(item, "job %s", jobs->prefix);
    for (size_t i = 0; i < jobs->target_count; i++)
        buffer_printf(item, "%s%s", item->size ? ", " : "", jobs->targets[i]);
    if (request->is_live && !item->size)
        buffer_text(item, "the host and its GPU jobs");
    VECTOR_EACH (path, &request->kernel_logs)
        buffer_printf(item, "%s%s", item->size ? ", " : "", *path);
    VECTOR_EACH (path, &request->flight_dumps)
        buffer_printf(item, "%s%s", item->size ? ", " : "", *path);
}

static void note_examination(struct examination *examination, const struct examine_request *request,
                             time_t started)
{
    SCOPED(buffer) struct buffer item = {0};
    describe_item(request, &item);
    char id[17], stamp[32];
    snprintf(id, sizeof(id), "%016" PRIx64, random_number());
    strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime(&started));
    NOTE(examination, examination->host_process, "examination", arg_text("id", id),
         arg_text("item", request->item ?: buffer_string(&item)), arg_text("started", stamp),
         arg_integer("duration_ns", request->is_live ? request->duration : UNKNOWN));
}

static struct error *read_files(struct examination *examination,
                                const struct examine_request *request)
{
    struct error *error = NULL;
    VECTOR_EACH (log, &request->kernel_logs)
        error = error ?: kernel_log_read_file(examination, *log);
    if (!error && request->flight_dumps.count)
        error = flight_dumps_read(examination, request->flight_dumps.items,
                                  request->flight_dumps.count);
    return error;
}

struct error *examine(const struct examine_request *request, int fd, const char *path)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return error_os(errno, "cannot write the evidence");
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    struct error *error = trace_writer_open(copy, path, &writer);
    if (error)
        return error;
    SCOPED(examination)
    struct examination examination = {.writer = writer,
                                      .interrupted = request->interrupted,
                                      .hides_bystanders = request->hides_bystanders};
    struct utsname system;
    uname(&system);
    int64_t start = clock_now();
    examination.host_process = examination_add_host(
        &examination, request->is_live ? system.nodename : "", &examination.host);
    note_examination(&examination, request,
                     (clock_read(CLOCK_REALTIME) + request->clock_offset) / SECOND);
    if ((error = read_files(&examination, request)) ||
        (request->is_live && (error = examine_host(&examination, request, path))))
        return error;
    if (!examination.is_captured)
        trace_writer_window(writer, &(struct trace_window){start, clock_now(), NULL});
    return examination.failed ? error_no_memory() : trace_writer_close(TAKE(writer));
}
