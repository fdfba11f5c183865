#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/launched.h"
#include "cli/report.h"
#include "record/launch/signals.h"

static const char help[] = "usage: gputap profile [options] [--] COMMAND...\n";

struct profile {
    struct capture_request request;
    struct launched launched;
    struct capture_result result;
    char *last_saved;
    bool failed;
};

static void on_saved(void *context, const char *path)
{
    struct profile *profile = context;
    cli_say("Saved %s", path);
    free(profile->last_saved);
    profile->last_saved = strdup(path);
}

static void *record(void *context)
{
    struct profile *profile = context;
    struct output_request output = launched_output(&profile->launched, &profile->request);
    output.saved = on_saved;
    output.context = profile;
    SCOPED(error)
    struct error *error =
        launched_record(&profile->launched, &profile->request, &output, &profile->result);
    if (!error)
        return NULL;
    // That there was nothing to record is no fault of the job's, or of ours.
    profile->failed = error->code != ERROR_NOT_FOUND && error->code != ERROR_UNSUPPORTED;
    int rank;
    if (profile->failed || !launched_is_left_out(&profile->request, &rank) || rank == 0)
        cli_say("gputap: %s", error->message);
    return NULL;
}

static bool prints_summary(const struct capture_request *request)
{
    int rank;
    launched_is_left_out(request, &rank);
    return request->prints_summary ? request->prints_summary == CHOICE_YES : rank <= 0;
}

/** *status is as from waitpid. */
static struct error *run_job(struct profile *profile, int *status)
{
    SCOPED(error)
    struct error *error = launched_open(&profile->request, FOR_PROFILE, &profile->launched);
    pthread_t recorder;
    int failure = error ? 0 : pthread_create(&recorder, NULL, record, profile);
    if (!error && !failure) {
        *status = launched_follow(&profile->launched);
        pthread_join(recorder, NULL);
    }
    scoped_launched(&profile->launched);
    return failure ? error_os(failure, "cannot start a thread") : TAKE(error);
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static _Atomic bool never;
    static struct profile profile;
    struct capture_request *request = &profile.request;
    struct error *error = capture_request_parse(FOR_PROFILE, argc, argv, request);
    if (error || request->wants_help) {
        fputs(error ? "" : help, stdout);
        return error;
    }
    request->capture.interrupted = &never;
    int job_status = 0;
    if ((error = run_job(&profile, &job_status)))
        return error;
    signals_release();
    if (profile.last_saved && prints_summary(request) &&
        (error = report_on_capture(profile.last_saved)))
        cli_say("gputap: %s", error->message);
    launched_end_as(job_status ?: profile.failed ? W_EXITCODE(EXIT_FAILED, 0) : 0);
}

const struct verb profile_verb = {.name = "profile",
                                  .summary = "start a program and record it",
                                  .help = help,
                                  .run = run,
                                  .takes_command = true};
