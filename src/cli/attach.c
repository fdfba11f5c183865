#include <time.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/saving.h"
#include "cli/ssh/ssh.h"
#include "process/filter.h"
#include "record/connect.h"

static const char help[] =
    "usage: gputap attach TARGET... [options]\n"
    "\n"
    "Records a running job, saves the trace and prints a summary. The job is not restarted.\n"
    "TARGET is PIDs and process names, comma-separated; their Python children are included.\n"
    "\n"
    "What to record\n"
    "  -t, --trace SOURCES   default: gpu,torch,pystack. Also shapes, flops, memory, snapshot,\n"
    "                        nvtx, osrt, comm, dcgm, rdma, net, cpu; or all\n"
    "      --engine ENGINE   what records operators and GPU work: native, or torch for the job's\n"
    "                        own torch.profiler, which pauses the job as it stops and, before\n"
    "                        torch 2.15, keeps native from recording NVIDIA kernels afterwards.\n"
    "                        Default: auto, torch only on ROCm or a torch unknown to native\n"
    "      --step-entry MODULE:FUNCTION\n"
    "                        each call of this function or Class.method is a step\n"
    "      --dcgm-fields FIELDS\n"
    "                        record dcgm, with these fields too: SM_ACTIVE,1004\n"
    "  -s, --sample cpu|none, --python-sampling, --heap-memory-usage, --host-memory-sampling,\n"
    "      --osrt-threshold NS, --osrt-backtrace-threshold NS, --flush-on-context-synchronize\n"
    "                        as for profile\n"
    "When\n"
    "  -y, --delay TIME      leave the job alone for this long first\n"
    "      --start-at SECONDS\n"
    "                        get ready, then begin at this time, as from 'date +%s'\n"
    "  -d, --duration TIME   how long to record: 500ms, 2s, 5m (default 2s)\n"
    "      --trace-rotation N\n"
    "                        go on, with a file for each -d, and keep the newest N\n"
    "      --steps N         record exactly N whole steps instead\n"
    "      --skip N          let N steps pass first\n"
    "      --timeout TIME    with --steps, give up after this long without one (default 60s)\n"
    "      --slower-than TIME\n"
    "                        keep only the steps longer than this, and a normal one to compare.\n"
    "                        Ends after -d or --steps N slow ones (default: 60s or 5)\n"
    "  -c, --capture-range nvtx|cudaProfilerApi\n"
    "                        record inside a range; -p NAME[@DOMAIN] names the NVTX one\n"
    "      --capture-range-end stop|repeat[:N]\n"
    "Which processes\n"
    "      --process-rank-include LIST, --process-gpu-include LIST\n"
    "                        only those of these ranks, or on these GPUs: 0-3,7\n"
    "      --ssh [USER@]HOST[:PORT],...\n"
    "                        the targets are there; the traces come back\n"
    "Output\n"
    "  -o, --output FILE     default: gputap-PID-DATE-TIME.tap. %h host, %p PID, %t time,\n"
    "                        %i first free number, %q{VAR} a variable\n"
    "  -f, --force           overwrite FILE\n"
    "      --stats=false     print no summary\n"
    "      --export FORMAT   also write sqlite, chrome or perfetto\n"
    "\n"
    "Ctrl-C ends the capture and saves it.\n"
    "\n"
    "  gputap attach 1234\n"
    "  gputap attach torchrun --steps 5 -o run.tap\n"
    "  gputap attach server.py --steps 20 --step-entry server:Engine.generate\n"
    "  gputap attach server.py --slower-than 250ms --steps 3\n"
    "  gputap attach 1234 -d 1m --trace-rotation 10 -o run.tap\n";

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

static struct error *find_targets(const struct capture_request *request, target_list *targets)
{
    return targets_find(request->operands, request->operand_count, targets)
               ?: targets_filter(targets, &(struct process_filter){request->ranks, request->gpus});
}

/** The job may have other processes afterwards. */
static struct error *wait_out_delay(const struct capture_request *request, target_list *targets)
{
    if (!request->capture.delay)
        return NULL;
    progress_say_delay(&request->capture);
    if (!capture_wait_out_delay(&request->capture, NULL))
        return error_new(ERROR_FAILED, "interrupted during the delay; nothing was recorded");
    targets_free(targets);
    return find_targets(request, targets);
}

static struct error *record(const struct capture_options *options, const target_list *targets,
                            struct outputs *outputs, struct capture_result *result)
{
    SCOPED(recordings) recording_list recordings = {0};
    bool samples = sources_need_no_probe(options->sources);
    bool needs_probe =
        options->steps || options->slower_than || options->settings.trigger || !samples;
    struct error *error = recordings_connect(targets, needs_probe, &recordings);
    if (error)
        return error;
    VECTOR_EACH (recording, &recordings)
        if (recording->failure)
            cli_say("gputap: %s process %d: %s",
                    samples ? "sampling only the outside of" : "leaving out",
                    recording->target->pid, recording->failure->message);
    error = capture_run(&recordings, NULL, options, outputs, result);
    progress_clear();
    return error;
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    SCOPED(capture_request) struct capture_request request = {0};
    SCOPED(targets) target_list targets = {0};
    SCOPED(error)
    struct error *error = capture_request_parse(FOR_ATTACH, argc, argv, &request);
    if (!error && request.ssh)
        return ssh_record(FOR_ATTACH, &request);
    if (error || (error = find_targets(&request, &targets)))
        return TAKE(error);
    request.capture.interrupted = &interrupted;
    request.capture.show_progress = progress_show;
    char default_name[80];
    if (!request.output) {
        choose_output_name(targets.items[0].pid, default_name, sizeof(default_name));
        request.output = default_name;
    }
    struct output_request output = saving_request(&request);
    output.adds_extension = false;
    output.facts.pid = targets.items[0].pid;

    cli_catch_signals(&interrupted);
    // The job is touched only if the trace can be saved.
    SCOPED(outputs) struct outputs *outputs = NULL;
    struct capture_result result = {0};
    error = outputs_check(&output)
                ?: wait_out_delay(&request, &targets) ?: outputs_open(&output, &outputs)
                ?: record(&request.capture, &targets, outputs, &result);
    if (!result.saved)
        return TAKE(error);
    SCOPED(error) struct error *unreported = saving_finish(&request, outputs, &result, true);
    return error ? TAKE(error) : TAKE(unreported);
}

const struct verb attach_verb = {
    .name = "attach", .summary = "record a running job and summarise it", .help = help, .run = run};
