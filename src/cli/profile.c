#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/launched.h"
#include "cli/nodes/nodes.h"
#include "cli/saving.h"
#include "cli/session/host.h"
#include "cli/ssh/ssh.h"
#include "record/launch/signals.h"

static const char help[] =
    "usage: gputap profile [options] [--] COMMAND...\n"
    "\n"
    "Runs a program, and records it and all its children from their start. Input, output,\n"
    "signals and the exit status are the program's; the summary goes to standard error.\n"
    "Switches also take true or false.\n"
    "\n"
    "What to record\n"
    "  -t, --trace SOURCES   default: gpu,torch,pystack,nvtx,memory. Also osrt, shapes, flops,\n"
    "                        snapshot, comm, dcgm, rdma, net, cpu; or all, or none. cuda means "
    "gpu\n"
    "  -s, --sample cpu|none sample native stacks; --sampling-frequency HZ\n"
    "      --python-sampling sample Python stacks instead of tracing every call;\n"
    "                        --python-sampling-frequency HZ\n"
    "      --heap-memory-usage, --host-memory-sampling\n"
    "                        malloc and new by stack; resident memory\n"
    "      --osrt-threshold NS, --osrt-backtrace-threshold NS\n"
    "                        the shortest blocking call to keep (1000), and with a stack (80000)\n"
    "      --flush-on-context-synchronize\n"
    "                        collect GPU records whenever the job waits for its GPU\n"
    "      --engine ENGINE, --step-entry MODULE:FUNCTION, --dcgm-fields FIELDS\n"
    "                        as for attach\n"
    "When (default: for as long as the job runs)\n"
    "  -y, --delay TIME      begin after this long: 500ms, 2s, 5m\n"
    "  -d, --duration TIME   record for this long\n"
    "      --steps N         record N whole steps; --skip, --timeout, --slower-than as for attach\n"
    "  -c, --capture-range nvtx|cudaProfilerApi\n"
    "                        record inside a range; -p NAME[@DOMAIN] names the NVTX one\n"
    "      --capture-range-end stop|stop-shutdown|repeat[:N]|repeat-shutdown:N\n"
    "      --trace-rotation N\n"
    "                        go on, with a file for each -d, and keep the newest N\n"
    "      --kill SIGNAL|none\n"
    "                        for the job, when recording ends before it does (default: SIGTERM)\n"
    "      --wait primary|all\n"
    "                        end with the command, or with all that it started (default)\n"
    "Which processes\n"
    "      --process-rank-include LIST, --process-gpu-include LIST\n"
    "                        only those of these ranks, or on these GPUs: 0-3,7\n"
    "      --trace-fork-before-exec\n"
    "                        also forked children that run no new program, such as loader workers\n"
    "      --multi-node-mode mpirun|ray\n"
    "                        a trace for each node\n"
    "      --ssh [USER@]HOST[:PORT],...\n"
    "                        run the command there, and bring the traces back\n"
    "  -e, --env-var A=B,C=D for the program\n"
    "      --session-new NAME\n"
    "                        let 'gputap stop' and 'shutdown' reach it\n"
    "Output\n"
    "  -o, --output FILE     default: report%i.tap. %h host, %p PID, %t time, %i first free\n"
    "                        number, %q{VAR} a variable\n"
    "  -f, --force           overwrite FILE\n"
    "      --stats           the summary on standard output; false for none\n"
    "      --export FORMAT   also write sqlite, chrome or perfetto\n"
    "For nsys's command lines\n"
    "      --pytorch autograd-nvtx|autograd-shapes-nvtx\n"
    "                        add the source torch, or shapes too\n"
    "      --cuda-memory-usage\n"
    "                        add the source memory; false drops it\n"
    "      --cuda-graph-trace node|graph\n"
    "                        every node is traced, with either\n"
    "      --force-overwrite, --nvtx-capture NAME\n"
    "                        the same as -f and -p\n"
    "  -w, --show-output, -x, --stop-on-exit\n"
    "                        always true\n"
    "\n"
    "  gputap profile -o run python train.py\n"
    "  gputap profile --skip 10 --steps 5 torchrun --nproc-per-node 8 train.py\n"
    "  gputap profile -y 60 -d 5 --kill none ./server\n"
    "  mpirun gputap profile -o rank%q{OMPI_COMM_WORLD_RANK} ./solver\n";

struct profile {
    struct capture_request request;
    struct launched launched;
    struct session_host *session; // may be NULL
    struct capture_result result;
    struct output_request output;
    struct outputs *outputs;
    bool failed;
};

/** The exports, and a summary unless we are one rank of many. */
static void finish(struct profile *profile)
{
    int rank;
    launched_is_left_out(&profile->request, &rank);
    SCOPED(outputs) struct outputs *outputs = TAKE(profile->outputs);
    SCOPED(error)
    struct error *error =
        outputs ? saving_finish(&profile->request, outputs, &profile->result, rank <= 0) : NULL;
    if (error)
        cli_say("gputap: %s", error->message);
    profile->failed |= error && profile->request.export_format;
}

static void complain(struct profile *profile, const struct error *error)
{
    // That there was nothing to record is no fault of the job's, or of ours.
    profile->failed = error->code != ERROR_NOT_FOUND && error->code != ERROR_UNSUPPORTED;
    int rank;
    if (profile->failed || !launched_is_left_out(&profile->request, &rank) || rank == 0)
        cli_say("gputap: %s", error->message);
}

static void *record(void *context)
{
    struct profile *profile = context;
    profile->output = launched_output(&profile->launched, &profile->request);
    SCOPED(error)
    struct error *error =
        session_host_record(profile->session, &profile->launched, &profile->request,
                            &profile->output, &profile->outputs, &profile->result);
    if (error)
        complain(profile, error);
    // Otherwise the summary comes after the job's last words.
    if (!profile->launched.has_ended && (error || !profile->request.kill_signal))
        finish(profile);
    return NULL;
}

/** *status is as from waitpid. */
static struct error *run_job(struct profile *profile, int *status)
{
    SCOPED(error)
    struct error *error = launched_open(&profile->request, FOR_PROFILE, &profile->launched);
    if (!error && profile->request.session)
        error = session_host_open(&profile->request, &profile->launched, &profile->session);
    pthread_t recorder;
    int failure = error ? 0 : pthread_create(&recorder, NULL, record, profile);
    if (!error && !failure) {
        *status = launched_follow(&profile->launched);
        pthread_join(recorder, NULL);
    }
    session_host_close(profile->session, *status);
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
    if (request->node_mode)
        return nodes_profile(request);
    if (request->ssh)
        return ssh_record(FOR_PROFILE, request);
    if (request->output &&
        (strcmp(request->output, "-") == 0 || strcmp(request->output, "/dev/stdout") == 0))
        return error_new(ERROR_USAGE, "standard output is the program's; give -o a file");
    request->capture.interrupted = &never;
    int job_status = 0;
    if ((error = run_job(&profile, &job_status)))
        return error;
    signals_release();
    finish(&profile);
    launched_end_as(job_status ?: profile.failed ? W_EXITCODE(EXIT_FAILED, 0) : 0);
}

const struct verb profile_verb = {.name = "profile",
                                  .summary = "start a program and record it",
                                  .help = help,
                                  .run = run,
                                  .takes_command = true};
