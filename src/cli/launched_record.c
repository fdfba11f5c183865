// One capture of a launched job.
#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/launched.h"
#include "cli/saving.h"

#define MATCH_POLL (5 * MILLISECOND)

struct output_request launched_output(struct launched *launched,
                                      const struct capture_request *request)
{
    struct output_request output = saving_request(request);
    output.facts.pid = launched->job ? job_pid(launched->job) : getpid();
    output.facts.environment = supervisor_environment(launched->supervisor)->all.items;
    return output;
}

bool launched_is_left_out(const struct capture_request *request, int *rank)
{
    struct target own = {.rank = -1};
    bool is_known = target_read(getpid(), &own);
    free(own.command);
    *rank = own.rank;
    struct process_filter filter = {own.rank >= 0 ? request->ranks : NULL, request->gpus};
    return is_known && own.rank >= 0 && !filter_passes(&filter, &own);
}

/** Ranks that are left out make no file, as they may share one -o with the rank that does. */
static bool await_match(struct launched *launched, const struct capture_options *options)
{
    while (!launched->has_ended && !*options->interrupted &&
           !supervisor_has_lent(launched->supervisor))
        clock_sleep(MATCH_POLL);
    return supervisor_has_lent(launched->supervisor);
}

static struct error *record(struct launched *launched, const struct capture_request *request,
                            const struct output_request *output, struct outputs **outputs,
                            struct capture_result *result)
{
    const struct capture_options *options = &request->capture;
    bool is_filtered = request->ranks || request->gpus;
    SCOPED(arrivals) struct arrivals *arrivals = NULL;
    SCOPED(error) struct error *error = is_filtered ? NULL : outputs_open(output, outputs);
    if (error || (error = arrivals_open(options, !launched->has_run, &arrivals)))
        return TAKE(error);
    supervisor_lend(launched->supervisor, &(struct process_filter){request->ranks, request->gpus},
                    options->settings.traces_forks, arrivals);
    if (!launched->has_run && launched->unprobed)
        supervisor_add_unprobed_root(launched->supervisor, request->operands[0],
                                     TAKE(launched->unprobed));
    if (!launched->has_run)
        error = launched_run(launched);
    if (!error && is_filtered && await_match(launched, options))
        error = outputs_open(output, outputs);
    if (!error && *outputs)
        error = capture_run(NULL, arrivals, options, *outputs, result);
    SCOPED(error) struct error *unmatched = supervisor_take_back(launched->supervisor);
    return error ? TAKE(error) : TAKE(unmatched);
}

static struct error *wait_out_delay(struct launched *launched,
                                    const struct capture_options *options)
{
    struct error *error = options->delay && !launched->has_run ? launched_run(launched) : NULL;
    if (error || !options->delay || capture_wait_out_delay(options, &launched->has_ended))
        return error;
    return error_new(ERROR_NOT_FOUND, "nothing was recorded: %s before the delay was over",
                     launched->has_ended ? "the job ended" : "the capture was stopped");
}

struct error *launched_record(struct launched *launched, const struct capture_request *request,
                              const struct output_request *output, struct outputs **outputs,
                              struct capture_result *result)
{
    *result = (struct capture_result){0};
    struct error *error = launched_is_left_out(request, &(int){0}) ? NULL : outputs_check(output);
    error = error ?: wait_out_delay(launched, &request->capture)
                     ?: record(launched, request, output, outputs, result);
    if (!launched->has_run && launched->job)
        job_cancel(launched->job);
    if (!error && result->window_ended && request->kill_signal && launched->job &&
        !launched->has_ended) {
        cli_say("Ending the job with signal %d (%s); --kill none would let it run",
                request->kill_signal, strsignal(request->kill_signal));
        job_kill(launched->job, request->kill_signal);
    }
    return error;
}
