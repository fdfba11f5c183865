#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/render.h"
#include "base/words.h"
#include "cli/cli.h"
#include "cli/diagnose_files.h"
#include "cli/ssh/ssh.h"
#include "cli/values.h"
#include "diagnose/diagnosis.h"
#include "diagnose/examine.h"
#include "diagnose/screen/screen.h"
#include "import/import.h"

#define DEFAULT_DURATION (3 * SECOND)
#define LONGEST_DURATION (60 * SECOND)

static const char help[] =
    "usage: gputap diagnose [TARGET...] [options]\n"
    "\n"
    "Says whether a job hangs, has a slow rank or a failing GPU, and which rank and line are to\n"
    "blame. TARGET is PIDs and process names, comma-separated, with their Python children.\n"
    "With no TARGET it examines the host and all its GPU jobs; given only files, only those.\n"
    "\n"
    "      --job PREFIX      the processes whose pod name, Slurm job or torchrun run id starts so\n"
    "  -d, --duration TIME   0 to 60s (default 3s). A job that shows no progress for this long\n"
    "                        hangs; one that does is recorded for this long, to compare its ranks\n"
    "      --no-probe        record nothing: only look from outside\n"
    "      --hide-bystanders leave out the commands and pods of other processes on the GPUs\n"
    "      --step-entry MODULE:FUNCTION\n"
    "                        each call of this function or Class.method is a step\n"
    "      --ssh [USER@]HOST[:PORT],...\n"
    "                        examine these hosts at once, for one verdict; -o saves a file for "
    "each\n"
    "      --kernel-log FILE read XIDs from this dmesg, kmsg, journal or syslog output\n"
    "      --flight-recorder PATH\n"
    "                        PyTorch's saved dumps, pickle or JSON: a file, folder or prefix\n"
    "      --evidence PATH   what -o or attach saved, on any number of hosts: a file or folder.\n"
    "                        An operand that ends in .tap is taken likewise\n"
    "  -o, --output FILE     save the evidence as a trace, for view, export and --evidence\n"
    "      --html FILE       save the report as a page\n"
    "  -f, --force           overwrite those files\n"
    "      --stacks          show every thread's whole stack\n"
    "      --json            one object; 'verdict' is healthy, hang, slow, gpu-fault or unknown\n"
    "\n"
    "The exit status is 3 for hang, slow and gpu-fault. Nothing is loaded into a stuck process.\n"
    "\n"
    "  gputap diagnose torchrun\n"
    "  gputap diagnose --job llama-7b --ssh gpu1,gpu2\n"
    "  gputap diagnose --job llama-7b -o $(hostname).tap    on each host, then\n"
    "  gputap diagnose *.tap\n";

typedef VECTOR(const char *) paths;

struct request {
    struct examine_request examine;
    paths kernel_logs, flight_dumps, evidence;
    struct diagnose_files files;
    const char *ssh;
    bool json, all_stacks;
};

static void scoped_request(struct request *request)
{
    vector_free(&request->kernel_logs);
    vector_free(&request->flight_dumps);
    vector_free(&request->evidence);
}

static _Atomic bool interrupted;

static struct error *parse_duration(const char *text, int64_t *out)
{
    SCOPED(error) struct error *error = parse_time_or_zero("-d", text, out);
    if (error || *out > LONGEST_DURATION)
        return error_new(ERROR_USAGE, "-d takes a time from 0 to 60s, such as 500ms or 5, not '%s'",
                         text);
    return NULL;
}

static struct error *add_path(paths *list, const char *path)
{
    return vector_push(list, path) ? NULL : error_no_memory();
}

enum {
    OPTION_JOB = 256,
    OPTION_NO_PROBE,
    OPTION_HIDE_BYSTANDERS,
    OPTION_STEP_ENTRY,
    OPTION_KERNEL_LOG,
    OPTION_FLIGHT_RECORDER,
    OPTION_EVIDENCE,
    OPTION_HTML,
    OPTION_STACKS,
    OPTION_JSON,
    OPTION_SSH,
};

static struct error *take_option(int option, struct request *request)
{
    switch (option) {
    case OPTION_JOB:
        request->examine.jobs.prefix = optarg;
        return *optarg ? NULL : error_new(ERROR_USAGE, "--job needs the start of a job's name");
    case 'd':
        return parse_duration(optarg, &request->examine.duration);
    case OPTION_STEP_ENTRY:
        request->examine.step_entry = optarg;
        return check_step_entry(optarg);
    case OPTION_KERNEL_LOG:
        return add_path(&request->kernel_logs, optarg);
    case OPTION_FLIGHT_RECORDER:
        return add_path(&request->flight_dumps, optarg);
    case OPTION_EVIDENCE:
        return add_path(&request->evidence, optarg);
    case OPTION_SSH:
        request->ssh = optarg;
        return NULL;
    case 'o':
        request->files.evidence = optarg;
        return NULL;
    case OPTION_HTML:
        request->files.page = optarg;
        return NULL;
    default:
        request->examine.stays_outside |= option == OPTION_NO_PROBE;
        request->examine.hides_bystanders |= option == OPTION_HIDE_BYSTANDERS;
        request->files.force |= option == 'f';
        request->all_stacks |= option == OPTION_STACKS;
        request->json |= option == OPTION_JSON;
        return NULL;
    }
}

/** Moves the targets to the front of the operands. */
static struct error *take_operands(char **operands, size_t count, struct request *request)
{
    struct job_choice *jobs = &request->examine.jobs;
    struct error *error = NULL;
    jobs->targets = operands;
    for (size_t i = 0; !error && i < count; i++) {
        if (ends_with(operands[i], ".tap"))
            error = add_path(&request->evidence, operands[i]);
        else
            operands[jobs->target_count++] = operands[i];
    }
    return error;
}

static struct error *parse_request(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"job", required_argument, NULL, OPTION_JOB},
        {"duration", required_argument, NULL, 'd'},
        {"no-probe", no_argument, NULL, OPTION_NO_PROBE},
        {"hide-bystanders", no_argument, NULL, OPTION_HIDE_BYSTANDERS},
        {"step-entry", required_argument, NULL, OPTION_STEP_ENTRY},
        {"kernel-log", required_argument, NULL, OPTION_KERNEL_LOG},
        {"flight-recorder", required_argument, NULL, OPTION_FLIGHT_RECORDER},
        {"evidence", required_argument, NULL, OPTION_EVIDENCE},
        {"output", required_argument, NULL, 'o'},
        {"html", required_argument, NULL, OPTION_HTML},
        {"force", no_argument, NULL, 'f'},
        {"stacks", no_argument, NULL, OPTION_STACKS},
        {"json", no_argument, NULL, OPTION_JSON},
        {"ssh", required_argument, NULL, OPTION_SSH},
        {0},
    };
    struct error *error;
    for (int option; !(error = cli_next_option(argc, argv, ":d:o:f", options, &option));)
        if (option == -1 || (error = take_option(option, request)))
            break;
    if (error || (error = take_operands(argv + optind, argc - optind, request)))
        return error;

    struct examine_request *examine = &request->examine;
    examine->kernel_logs =
        (struct path_list){request->kernel_logs.items, request->kernel_logs.count};
    examine->flight_dumps =
        (struct path_list){request->flight_dumps.items, request->flight_dumps.count};
    bool has_files =
        request->kernel_logs.count || request->flight_dumps.count || request->evidence.count;
    examine->is_live =
        !request->ssh && (examine->jobs.target_count || examine->jobs.prefix || !has_files);
    if (request->files.evidence && request->evidence.count)
        return error_new(ERROR_USAGE,
                         "-o saves new evidence, and that of '%s' is saved already; "
                         "leave out one of them",
                         request->evidence.items[0]);
    if (request->ssh && request->files.evidence && has_files)
        return error_new(ERROR_USAGE,
                         "with --ssh, -o saves the hosts' evidence alone; leave out -o "
                         "or the files to examine");
    struct diagnose_files files = request->files;
    if (request->ssh) // the hosts' names go into those of their files
        files.evidence = NULL;
    return diagnose_files_check(&files, examine);
}

static void on_interrupt(int number)
{
    interrupted = true;
    signal(number, SIG_DFL); // a second one kills us, which the job survives
}

static void announce(const char *stage)
{
    if (isatty(STDERR_FILENO))
        cli_say("%s...", stage);
}

static struct error *print_diagnosis(const struct trace *trace, const struct request *request,
                                     enum exit_status *status)
{
    SCOPED(table) struct table *diagnosis = NULL;
    struct error *error = diagnosis_table(trace, &diagnosis);
    if (error)
        return error;
    const char *verdict = table_cell(diagnosis, 0, "verdict").text;
    if (!is_listed(verdict, strlen(verdict), "healthy unknown"))
        *status = EXIT_FAULT_FOUND;
    SCOPED(buffer) struct buffer text = {0};
    if (request->json)
        render_json_object(diagnosis, &text);
    else
        diagnosis_render(diagnosis, cli_terminal_width(), request->all_stacks, &text);
    if ((error = cli_print(&text)))
        return error;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return NULL;
    clearerr(stdout);
    return errno == EPIPE ? NULL : error_os(errno, "cannot write the output");
}

/** A log or dump that is given without its option is taken for the name of a process. */
static struct error *explain_target(struct error *error, const struct job_choice *jobs)
{
    for (size_t i = 0; error->code == ERROR_NOT_FOUND && i < jobs->target_count; i++) {
        const char *target = jobs->targets[i];
        if (strstr(error->message, target) && !ends_with(target, ".py") &&
            access(target, F_OK) == 0) {
            error_free(error);
            return error_new(ERROR_NOT_FOUND,
                             "there is no process named '%s'; to examine that file or folder, put "
                             "--kernel-log, --flight-recorder or --evidence before it",
                             target);
        }
    }
    return error;
}

/** Keeps the later of two errors, and prints the earlier. */
static void add_error(struct error **kept, struct error *later)
{
    if (!later)
        return;
    SCOPED(error) struct error *earlier = *kept;
    if (earlier)
        cli_say("gputap: %s", earlier->message);
    *kept = later;
}

static struct error *examine_over_ssh(struct request *request, struct ssh_diagnosis *remote)
{
    struct error *error = ssh_examine(request->ssh, &request->examine, &request->files, remote);
    VECTOR_EACH (path, &remote->paths)
        error = error ?: add_path(&request->evidence, *path);
    return error;
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    SCOPED(request)
    struct request request = {.examine = {.duration = DEFAULT_DURATION,
                                          .interrupted = &interrupted,
                                          .announce = announce}};
    struct error *error = parse_request(argc, argv, &request);
    if (error)
        return error;

    SCOPED(ssh_diagnosis) struct ssh_diagnosis remote = {0};
    if (request.ssh && (error = examine_over_ssh(&request, &remote)))
        return error;

    // In memory, as a full disk or a stuck file system may be the very fault.
    SCOPED(fd) int fd = memfd_create("evidence", MFD_CLOEXEC);
    if (fd < 0)
        return error_os(errno, "cannot keep the evidence");
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (request.examine.is_live || request.kernel_logs.count || request.flight_dumps.count) {
        if (request.examine.is_live)
            signal(SIGINT, on_interrupt);
        error = examine(&request.examine, fd, path) ?: add_path(&request.evidence, path);
        signal(SIGINT, SIG_DFL);
    }
    if (error)
        return explain_target(error, &request.examine.jobs);

    signal(SIGPIPE, SIG_IGN); // the files are saved even if nobody reads the whole report
    SCOPED(trace) struct trace *trace = NULL;
    error = import_open(request.evidence.items, request.evidence.count, &trace)
                ?: print_diagnosis(trace, &request, status);
    if (remote.failures && *status != EXIT_FAULT_FOUND)
        *status = EXIT_FAILED;
    if (request.files.evidence && request.ssh && !ssh_save_evidence(&remote, &request.files))
        *status = EXIT_FAILED;
    if (request.files.evidence && !request.ssh)
        add_error(&error, diagnose_save_evidence(&request.files, fd));
    if (request.files.page && trace)
        add_error(&error, diagnose_save_page(&request.files, trace));
    return error;
}

const struct verb diagnose_verb = {.name = "diagnose",
                                   .summary =
                                       "find the rank that hangs or is slow, and failing GPUs",
                                   .help = help,
                                   .run = run};
