// A capture that is saved in files of its own.
#include <sys/utsname.h>

#include "record/capture_state.h"
#include "record/connect.h"

static struct error *run_on_this_host(struct capture *capture)
{
    struct utsname system;
    uname(&system);
    capture->host = trace_writer_host(capture->writer, &(struct trace_host){system.nodename});
    return capture_conduct(capture);
}

/** As the file numbers its processes. False when out of memory. */
static bool order_plans(clip_plans *plans, const struct trace_writer *writer)
{
    clip_plans ordered = {0};
    if (!clip_plans_fill(&ordered, plans->count)) {
        clip_plans_free(&ordered);
        return false;
    }
    for (uint32_t process = 0; process < plans->count; process++) {
        uint32_t id = trace_writer_listed_as(writer, process);
        if (id < ordered.count) {
            ordered.items[id] = plans->items[process];
            plans->items[process] = (struct clip_plan){0};
        }
    }
    clip_plans_free(plans);
    *plans = ordered;
    return true;
}

static struct error *run_into_file(struct capture *capture)
{
    SCOPED(output_file) struct output_file *file = NULL;
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    SCOPED(error)
    struct error *error = outputs_next(capture->outputs, &file)
                              ?: trace_writer_open(take_fd(&file->fd), file->name, &writer);
    if (error)
        return TAKE(error);
    if (capture->arrivals)
        trace_writer_list_lazily(writer);
    capture->output = file;
    capture->writer = writer;
    error = run_on_this_host(capture);
    if (!capture->result->saved)
        return TAKE(error);
    if (!order_plans(&capture->plans, writer))
        clip_plans_free(&capture->plans);
    SCOPED(error) struct error *unsaved = trace_writer_close(TAKE(writer));
    if (capture->plans.count && !unsaved)
        unsaved = trim_trace(file->path, capture->plans.items, capture->plans.count);
    struct error *unplaced = outputs_save(capture->outputs, file, 0);
    capture->result->saved = !unplaced;
    return unplaced ?: error ? TAKE(error) : TAKE(unsaved);
}

static struct error *run_into_series(struct capture *capture)
{
    SCOPED(file_series) struct file_series *files = NULL;
    SCOPED(error)
    struct error *error = file_series_open(capture->outputs, capture->options->rotation, &files);
    if (error)
        return TAKE(error);
    SCOPED(ranges) struct ranges *ranges = NULL;
    if (capture->options->settings.trigger && !(capture->ranges = ranges = ranges_open()))
        return error_no_memory();
    capture->files = files;
    capture->writer = file_series_writer(files);
    error = run_on_this_host(capture);
    if (capture->result->saved)
        file_series_finish(files, capture->window.end, capture->result->note);
    capture->result->saved = outputs_last_saved(capture->outputs);
    const struct error *failure = capture_failure(capture);
    return error || !failure ? TAKE(error) : error_new(ERROR_FAILED, "%s", failure->message);
}

struct error *capture_run(recording_list *recordings, struct arrivals *arrivals,
                          const struct capture_options *options, struct outputs *outputs,
                          struct capture_result *result)
{
    *result = (struct capture_result){0};
    SCOPED(recordings) recording_list arrived = {0};
    struct capture capture = {
        .options = options,
        .outputs = outputs,
        .arrivals = arrivals,
        .recordings = arrivals ? &arrived : recordings,
        .result = result,
    };
    struct error *error = options->rotation || options->settings.trigger ? run_into_series(&capture)
                                                                         : run_into_file(&capture);
    if (arrivals)
        arrivals_request(arrivals, WIRE_PHASE_STOP);
    clip_plans_free(&capture.plans);
    return error;
}
