#include "cli/cli.h"
#include "cli/session/host.h"

static const char help[] =
    "usage: gputap launch [--session-new NAME] [options] [--] COMMAND...\n"
    "\n"
    "Runs a program so that it can be recorded later, any number of times and without root:\n"
    "by 'gputap start' and 'gputap stop' from another shell of yours on this host, or by attach,\n"
    "diagnose and watch. Until then nothing is recorded. Input, output, signals and the exit\n"
    "status are the program's.\n"
    "\n"
    "      --session-new NAME  default: the program's name and a number. %h is the host, and\n"
    "                          %q{VAR} a variable. --session means the same\n"
    "  -t, --trace SOURCES     for each start that has no -t. Default: gpu,torch,pystack,nvtx\n"
    "  -e, --env-var A=B,C=D   set these for the program\n"
    "      --trace-fork-before-exec\n"
    "                          let start record children that fork without exec\n"
    "      --cuda-graph-trace node\n"
    "                          follow CUDA graphs from the start, so that their kernels have\n"
    "                          operators and lines in every trace. This keeps CUPTI on\n"
    "      --wait all|primary  end with the last process (default), or with the program\n"
    "\n"
    "The other options of 'gputap profile' that say what to record are defaults for start too.\n"
    "\n"
    "  gputap launch --session-new train torchrun --nproc-per-node 8 train.py &\n"
    "  gputap start --session train --steps 5 -o run\n";

/** *status is as from waitpid. */
static struct error *run_job(const struct capture_request *request, int *status)
{
    SCOPED(launched) struct launched launched = {0};
    struct session_host *host = NULL;
    struct error *error;
    if ((error = launched_open(request, FOR_LAUNCH, &launched)) ||
        (error = session_host_open(request, &launched, &host)))
        return error;
    SCOPED(error) struct error *mishap = launched_run(&launched) ?: session_host_serve(host);
    if (mishap)
        cli_say("gputap: %s", mishap->message);
    *status = launched_follow(&launched);
    session_host_close(host, *status);
    return NULL;
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    SCOPED(capture_request) struct capture_request request = {0};
    struct error *error = capture_request_parse(FOR_LAUNCH, argc, argv, &request);
    if (error || request.wants_help) {
        fputs(error ? "" : help, stdout);
        return error;
    }
    int job_status = 0;
    if ((error = run_job(&request, &job_status)))
        return error;
    launched_end_as(job_status);
}

const struct verb launch_verb = {.name = "launch",
                                 .summary = "start a program, to record it later",
                                 .help = help,
                                 .run = run,
                                 .takes_command = true};
