#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/launched.h"
#include "cli/nodes/shared.h"
#include "cli/saving.h"
#include "cli/ssh/ssh.h"

#define ATTACHED_JOB_PATTERN "gputap-%h-%p-%t.tap"

static struct error *prepare_inboxes(struct fleet *fleet, const struct capture_request *request)
{
    struct output_request output = saving_request(request);
    output.adds_extension = fleet->runs_job;
    if (!fleet->runs_job)
        output.pattern = request->output ?: ATTACHED_JOB_PATTERN;
    char usual[32];
    if (fleet->runs_job && !request->output && fleet->hosts.count > 1)
        output.pattern = node_free_name(usual);
    struct error *error = NULL;
    VECTOR_EACH (host, &fleet->hosts) {
        if (error || host->stage != HOST_READY)
            continue;
        host->inbox.request = output;
        host->inbox.most_kept = request->capture.rotation;
        host->inbox.pattern = fleet_pattern(fleet, host, output.pattern);
        error = inbox_check(&host->inbox);
    }
    return error;
}

static struct error *run_verb(struct fleet *fleet, const struct capture_request *request)
{
    SCOPED(vector) word_list words = {0};
    bool is_whole =
        nodes_pass_options(request, "--ssh --output --force --stats --export", &words) &&
        vector_push(&words, "--stats=false") && vector_push(&words, "--");
    for (size_t i = 0; i < request->operand_count; i++)
        is_whole &= vector_push(&words, request->operands[i]);
    return is_whole ? fleet_run(fleet, fleet->runs_job ? profile_verb.name : attach_verb.name,
                                "%p.tap", words.items, words.count)
                    : error_no_memory();
}

static struct error *export_and_summarise(const struct fleet *fleet,
                                          const struct capture_request *request)
{
    struct capture_request exports = *request;
    exports.prints_summary = CHOICE_NO;
    SCOPED(vector) word_list paths = {0};
    VECTOR_EACH (host, &fleet->hosts) {
        const struct outputs *outputs = host->inbox.outputs;
        if (!outputs || !outputs_last_saved(outputs))
            continue;
        struct error *error = saving_finish(&exports, outputs, &(struct capture_result){0}, false);
        if (error || !vector_push(&paths, outputs_last_saved(outputs)))
            return error ?: error_no_memory();
    }
    // A job's output is its own.
    bool summarises =
        request->prints_summary ? request->prints_summary == CHOICE_YES : !fleet->runs_job;
    return summarises ? nodes_summarise(&paths) : NULL;
}

/** *status is that of the first host whose verb did not exit with 0. */
static struct error *record(enum flag_verb verb, const struct capture_request *request, int *status)
{
    SCOPED(fleet) struct fleet fleet = {.say = cli_say, .runs_job = verb == FOR_PROFILE};
    struct error *error = fleet_connect(&fleet, request->ssh)
                              ?: prepare_inboxes(&fleet, request) ?: run_verb(&fleet, request);
    if (error)
        return error;
    size_t failures = 0;
    VECTOR_EACH (host, &fleet.hosts) {
        *status = *status ?: host->status;
        failures += host->failure || (host->status && !fleet.runs_job);
    }
    if ((error = export_and_summarise(&fleet, request)))
        return error;
    fflush(stdout);
    const struct error *failure = fleet.hosts.items->failure;
    if (fleet.hosts.count == 1)
        return failure ? error_new(ERROR_FAILED, "%s: %s", request->ssh, failure->message) : NULL;
    return failures ? error_new(ERROR_FAILED, "%zu of the %zu hosts failed; see above", failures,
                                fleet.hosts.count)
                    : NULL;
}

struct error *ssh_record(enum flag_verb verb, const struct capture_request *request)
{
    int status = 0;
    struct error *error = record(verb, request, &status);
    if (!status)
        return error;
    if (error)
        cli_say("gputap: %s", error->message);
    error_free(error);
    if (verb == FOR_ATTACH && !WIFEXITED(status))
        return error_new(ERROR_FAILED, "gputap was ended there by signal %d", WTERMSIG(status));
    launched_end_as(status);
}
