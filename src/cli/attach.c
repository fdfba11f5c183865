#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/capture_flags.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/slow_steps.h"
#include "record/connect.h"

static const char help[] =
    "usage: gputap attach TARGET... [options]\n"
    "\n"
    "Records a running job, saves the trace and prints a summary. The job is not restarted.\n"
    "TARGET is PIDs and process names, comma-separated; their Python children are included.\n"
    "\n"
    "  -t, --trace SOURCES   default: gpu,torch,pystack. Also shapes, flops, memory, snapshot,\n"
    "                        nvtx, comm, dcgm, rdma, net, cpu; or all\n"
    "      --engine ENGINE   what records operators and GPU work: native, or torch for the job's\n"
    "                        own torch.profiler, which pauses the job as it stops.\n"
    "                        Default: auto, torch only where native cannot\n"
    "  -d, --duration TIME   how long to record: 500ms, 2s, 5m (default 2s)\n"
    "      --steps N         record exactly N whole steps instead\n"
    "      --skip N          let N steps pass first\n"
    "      --timeout TIME    with --steps, give up after this long without one (default 60s)\n"
    "      --slower-than TIME\n"
    "                        keep only the steps longer than this, and a normal one to compare.\n"
    "                        Ends after -d or --steps N slow ones (default: 60s or 5)\n"
    "      --step-entry MODULE:FUNCTION\n"
    "                        each call of this function or Class.method is a step\n"
    "      --dcgm-fields FIELDS\n"
    "                        record dcgm, with these fields too: SM_ACTIVE,1004\n"
    "  -o, --output FILE     default: gputap-PID-DATE-TIME.tap\n"
    "  -f, --force           overwrite FILE\n"
    "\n"
    "Ctrl-C ends the capture and saves it.\n"
    "\n"
    "  gputap attach 1234\n"
    "  gputap attach torchrun --steps 5 -o run.tap\n"
    "  gputap attach server.py --steps 20 --step-entry server:Engine.generate\n"
    "  gputap attach server.py --slower-than 250ms --steps 3\n";

static _Atomic bool interrupted;

static void choose_output_name(pid_t pid, char *name, size_t size)
{
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime(&now));
    snprintf(name, size, "gputap-%d-%s.tap", pid, stamp);
    for (int copy = 2; access(name, F_OK) == 0; copy++)
        snprintf(name, size, "gputap-%d-%s-%d.tap", pid, stamp, copy);
}

static bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_standard_output(const char *path)
{
    struct stat named, out;
    return strcmp(path, "-") == 0 ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 && !S_ISCHR(out.st_mode) &&
            named.st_dev == out.st_dev && named.st_ino == out.st_ino);
}

static struct error *record(const struct capture_request *request, const target_list *targets,
                            struct capture_result *result)
{
    // The job is touched only if the trace can be saved, and an old trace only once it records.
    struct capture_output output = {.path = request->output};
    char old[PATH_MAX], draft[PATH_MAX + 16];
    if (request->force && is_regular_file(request->output) && realpath(request->output, old)) {
        snprintf(draft, sizeof(draft), "%s.%d", old, getpid());
        output = (struct capture_output){.path = draft, .destination = old};
    }
    bool is_new = access(output.path, F_OK) != 0;
    SCOPED(fd) int fd = -1;
    struct error *error = cli_create_output(output.path, request->force, &fd);
    if (error)
        return error;

    SCOPED(recordings) recording_list recordings = {0};
    bool needs_probe = request->capture.steps || request->capture.slower_than ||
                       !sources_need_no_probe(request->capture.sources);
    if (!(error = recordings_connect(targets, needs_probe, &recordings))) {
        VECTOR_EACH (recording, &recordings)
            if (recording->failure)
                cli_say("gputap: %s process %d: %s",
                        sources_need_no_probe(request->capture.sources)
                            ? "sampling only the outside of"
                            : "leaving out",
                        recording->target->pid, recording->failure->message);
        output.fd = take_fd(&fd);
        error = capture_run(&recordings, &request->capture, &output, result);
        progress_clear();
    }
    if (!result->saved && is_new)
        unlink(output.path);
    if (result->saved && output.destination) {
        result->saved = false;
        error_free(error);
        return error_new(ERROR_FAILED, "cannot replace '%s'; the trace is in '%s'", old, draft);
    }
    return error;
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    SCOPED(capture_request) struct capture_request request = {0};
    SCOPED(targets) target_list targets = {0};
    SCOPED(error)
    struct error *error = capture_request_parse(FOR_ATTACH, argc, argv, &request)
                              ?: targets_find(request.operands, request.operand_count, &targets);
    if (error)
        return TAKE(error);
    request.capture.interrupted = &interrupted;
    request.capture.show_progress = progress_show;
    char default_name[80];
    if (!request.output) {
        choose_output_name(targets.items[0].pid, default_name, sizeof(default_name));
        request.output = default_name;
    }

    if (is_standard_output(request.output))
        return error_new(ERROR_USAGE, "the summary goes to standard output; give -o a file");

    cli_catch_signals(&interrupted);
    struct capture_result result = {0};
    error = record(&request, &targets, &result);
    if (!result.saved)
        return TAKE(error);
    cli_say("Saved %s", request.output);
    SCOPED(error)
    struct error *unreported =
        is_regular_file(request.output) ? report_on_capture(request.output) : NULL;
    if (result.tally.seen && !unreported)
        unreported = report_on_slow_steps(is_regular_file(request.output) ? request.output : NULL,
                                          &request.capture, result.tally);
    fflush(stdout);
    return error ? TAKE(error) : TAKE(unreported);
}

const struct verb attach_verb = {
    .name = "attach", .summary = "record a running job and summarise it", .help = help, .run = run};
