// The captures of a session, from their start to their outcome.
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/saving.h"
#include "cli/session/flags.h"
#include "cli/session/state.h"
#include "process/probe_memory.h"

#define WAIT_FOR_MATCH (2 * SECOND) // of a process with the ranks or GPUs asked for

/** A start's request, for as long as its capture runs. */
struct order {
    struct session_host *host;
    struct buffer bytes;
    struct session_request request;
    struct capture_request flags;
    struct output_request output;
};

static void order_free(struct order *order)
{
    if (!order)
        return;
    scoped_capture_request(&order->flags);
    scoped_session_request(&order->request);
    buffer_free(&order->bytes);
    free(order);
}
DEFINE_SCOPED(order, order_free)

void session_outcome_clear(struct session_outcome *outcome)
{
    VECTOR_EACH (trace, &outcome->traces)
        free(*trace);
    vector_free(&outcome->traces);
    error_free(outcome->error);
    *outcome = (struct session_outcome){0};
}

static void note_progress(const struct capture_options *options,
                          const struct capture_progress *progress)
{
    struct session_host *host = options->context;
    HOLD(&host->lock);
    host->has_begun = true;
    if (!host->is_stopped)
        host->state =
            progress->recording && !progress->awaits_range ? SESSION_RECORDING : SESSION_WAITING;
    pthread_cond_broadcast(&host->changed);
}

static void note_saved(void *context, const char *path)
{
    struct session_host *host = context;
    host->trace_count++;
    if (!host->is_stopped) // or its caller says it, perhaps on the same terminal
        cli_say("Saved %s", path);
}

static void note_beginning(struct session_host *host, struct capture_request *flags,
                           struct output_request *output)
{
    flags->capture.interrupted = &host->is_stopped;
    flags->capture.show_progress = note_progress;
    flags->capture.context = output->context = host;
    output->saved = note_saved;
    HOLD(&host->lock);
    session_outcome_clear(&host->outcome);
    host->is_stopped = host->has_begun = false;
    host->state = SESSION_WAITING;
}

static void note_end(struct session_host *host, const struct outputs *outputs,
                     const struct capture_result *result, const struct error *error)
{
    HOLD(&host->lock);
    struct session_outcome *outcome = &host->outcome;
    outcome->is_untold = true;
    outcome->ended_with_job = host->launched->has_ended;
    outcome->error = error ? error_new(error->code, "%s", error->message) : NULL;
    if (!host->is_stopped)
        snprintf(outcome->note, sizeof(outcome->note), "%s", result->note);
    // The caller of stop may be in another folder.
    for (const char *path; outputs && (path = outputs_saved(outputs, outcome->traces.count));) {
        char *whole = realpath(path, NULL) ?: strdup(path);
        if (!whole || !vector_push(&outcome->traces, whole)) {
            free(whole);
            break;
        }
    }
    host->state = SESSION_IDLE;
    pthread_cond_broadcast(&host->changed);
}

struct error *session_host_record(struct session_host *host, struct launched *launched,
                                  struct capture_request *request,
                                  const struct output_request *output, struct outputs **outputs,
                                  struct capture_result *result)
{
    if (!host)
        return launched_record(launched, request, output, outputs, result);
    struct output_request counted = *output;
    note_beginning(host, request, &counted);
    SCOPED(error) struct error *deafness = session_host_serve(host);
    if (deafness)
        cli_say("gputap: %s", deafness->message);
    struct error *error = launched_record(launched, request, &counted, outputs, result);
    note_end(host, *outputs, result, error);
    return error;
}

static void *carry_out(void *context)
{
    SCOPED(order) struct order *order = context;
    struct session_host *host = order->host;
    SCOPED(outputs) struct outputs *outputs = NULL;
    struct capture_result result;
    SCOPED(error)
    struct error *error =
        launched_record(host->launched, &order->flags, &order->output, &outputs, &result);
    SCOPED(error)
    struct error *unexported =
        outputs ? saving_finish(&order->flags, outputs, &result, false) : NULL;
    if ((error || unexported) && !host->is_stopped)
        cli_say("gputap: %s", (error ?: unexported)->message);
    note_end(host, outputs, &result, error ?: unexported);
    return NULL;
}

static struct error *check_unrecorded(struct supervisor *supervisor)
{
    SCOPED(vector) pid_list processes = {0};
    supervisor_processes(supervisor, &processes);
    VECTOR_EACH (pid, &processes) {
        SCOPED(fd) int memory = -1;
        error_free(probe_memory_open(*pid, &memory));
        if (memory >= 0 && probe_memory_is_locked(memory, WIRE_LOCK_RECORDER))
            return error_new(
                ERROR_BUSY, "another gputap is recording process %d; wait for it, or end it", *pid);
    }
    return NULL;
}

static struct error *read_order(const struct session_request *request, struct order *order)
{
    struct session_host *host = order->host;
    session_request_encode(request, &order->bytes);
    struct error *error;
    if ((error = session_request_decode(&order->bytes, &order->request)) ||
        (error = session_flags_merge(host->request, &order->request.options, &order->flags)))
        return error;
    order->output = launched_output(host->launched, &order->flags);
    order->output.folder = order->request.folder;
    order->output.facts.environment = order->request.environment.items;
    return outputs_check(&order->output);
}

static void await_beginning(struct session_host *host, bool is_filtered)
{
    int64_t time = clock_read(CLOCK_REALTIME) + WAIT_FOR_MATCH;
    struct timespec deadline = timespec_of(time);
    HOLD(&host->lock);
    while (!host->has_begun && host->state != SESSION_IDLE)
        if (!is_filtered)
            pthread_cond_wait(&host->changed, &host->lock);
        else if (pthread_cond_timedwait(&host->changed, &host->lock, &deadline) == 0)
            continue;
        else if (supervisor_has_lent(host->launched->supervisor))
            is_filtered = false;
        else
            return;
}

struct error *session_capture_start(struct session_host *host,
                                    const struct session_request *request)
{
    session_capture_finish(host, false);
    SCOPED(order) struct order *order = calloc(1, sizeof(*order));
    if (!order)
        return error_no_memory();
    order->host = host;
    struct error *error =
        read_order(request, order) ?: check_unrecorded(host->launched->supervisor);
    if (error)
        return error;
    struct capture_request *flags = &order->flags;
    bool is_delayed = flags->capture.delay, is_filtered = flags->ranks || flags->gpus;
    note_beginning(host, flags, &order->output);
    // The summary is for the caller of stop.
    host->outcome.wants_summary = flags->prints_summary == CHOICE_YES;
    flags->prints_summary = CHOICE_NO;
    int failure = pthread_create(&host->recorder, NULL, carry_out, order);
    if (failure) {
        HOLD(&host->lock);
        host->state = SESSION_IDLE;
        return error_os(failure, "cannot start the capture's thread");
    }
    order = NULL;
    host->has_recorder = true;
    if (!is_delayed)
        await_beginning(host, is_filtered);
    return NULL;
}

bool session_capture_finish(struct session_host *host, bool stops)
{
    HOLD(&host->lock);
    bool was_running = host->state != SESSION_IDLE && host->state != SESSION_ENDED;
    if (was_running && stops) {
        host->is_stopped = true;
        host->state = SESSION_SAVING;
    }
    while (was_running && host->state != SESSION_IDLE)
        pthread_cond_wait(&host->changed, &host->lock);
    if (host->has_recorder)
        pthread_join(host->recorder, NULL);
    host->has_recorder = false;
    return was_running;
}
