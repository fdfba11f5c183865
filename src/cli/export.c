#include "export/export.h"

#include <signal.h>
#include <sys/stat.h>

#include "cli/traces.h"
#include "trace/cursor.h"

enum {
    OPTION_FORMAT = 256,
    OPTION_RANK,
};

struct export_options {
    const char *format, *path;
    bool force;
    int32_t rank;
};

static struct error *parse_rank(const char *text, int32_t *rank)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT32_MAX)
        return error_new(ERROR_USAGE, "--rank takes a number from 0, not '%s'", text);
    *rank = number;
    return NULL;
}

static struct error *parse_options(int argc, char **argv, struct export_options *chosen)
{
    static const struct option options[] = {{"format", required_argument, NULL, OPTION_FORMAT},
                                            {"output", required_argument, NULL, 'o'},
                                            {"force", no_argument, NULL, 'f'},
                                            {"rank", required_argument, NULL, OPTION_RANK},
                                            {0}};
    int option;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":o:f", options, &option)) && option != -1) {
        if (option == OPTION_FORMAT)
            chosen->format = optarg;
        else if (option == 'o')
            chosen->path = optarg;
        else if (option == 'f')
            chosen->force = true;
        else if ((error = parse_rank(optarg, &chosen->rank)))
            break;
    }
    if (error)
        return error;
    if (!chosen->format)
        return error_new(ERROR_USAGE, "choose a format with --format: chrome");
    if (strcmp(chosen->format, "chrome") != 0)
        return error_new(ERROR_USAGE, "unknown format '%s'; choose chrome", chosen->format);
    return *chosen->path ? NULL : error_new(ERROR_USAGE, "name the output file with -o");
}

static bool has_rank(const struct trace *trace, int32_t rank)
{
    VECTOR_EACH (process, &trace->processes)
        if (process->rank == rank)
            return true;
    return false;
}

static struct error *check_events(const struct trace *trace)
{
    struct error *error = NULL;
    for (uint32_t track = 0; !error && track < trace->tracks.count; track++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_tracks(&track, 1, ALL_KINDS));
        while (cursor_next(events))
            continue;
        error = cursor_failure(events);
    }
    return error;
}

static struct error *run_export(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    struct export_options options = {.path = "", .rank = UNKNOWN};
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = parse_options(argc, argv, &options);
    if (error || (error = cli_open_traces(argc, argv, &trace)))
        return error;
    if (options.rank != UNKNOWN && !has_rank(trace, options.rank))
        return error_new(ERROR_NOT_FOUND, "the trace has no rank %d; 'gputap report' lists them",
                         options.rank);
    if (trace_has_file(trace, options.path))
        return error_new(ERROR_FAILED, "'%s' is the trace itself; choose another -o", options.path);
    // Damage shows only when a chunk is read, which must be before an older export is given up.
    if (options.force && access(options.path, F_OK) == 0 && (error = check_events(trace)))
        return error;
    cli_warn_if_partial(trace);

    struct export_request request = {.path = options.path, .rank = options.rank};
    if ((error = cli_create_output(options.path, options.force, &request.fd)))
        return error;
    signal(SIGXFSZ, SIG_IGN); // a limit on file size should fail the write, not kill us
    error = export_chrome(trace, request);
    struct stat output;
    if (error && lstat(options.path, &output) == 0 && S_ISREG(output.st_mode))
        unlink(options.path); // half a JSON file opens nowhere
    return error;
}

const struct verb export_verb = {
    .name = "export",
    .summary = "write a trace in another tool's format",
    .help =
        "usage: gputap export TRACE... --format FORMAT -o FILE [-f] [--rank N]\n\n" TRACE_HELP "\n"
        "  --format chrome    JSON as PyTorch's profiler writes it, for Perfetto,\n"
        "                     chrome://tracing and HolisticTraceAnalysis\n"
        "  -o, --output FILE  where to write; gzipped if the name ends in .gz\n"
        "  -f, --force        overwrite FILE\n"
        "  --rank N           only this rank, for tools that want a file for each\n\n"
        "example: gputap export train.tap --format chrome -o train.json.gz\n",
    .run = run_export,
};
