#include "export/export.h"
#include "record/files/outputs.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "analysis/samples/coverage.h"
#include "base/map.h"
#include "base/new_file.h"
#include "cli/export.h"
#include "cli/traces.h"
#include "cli/values.h"

#define FORMAT_NAMES "chrome, perfetto, pprof, folded, sqlite or snapshot"

enum {
    OPTION_FORMAT = 256,
    OPTION_RANK,
    OPTION_MEASURE,
};

static const struct format {
    const char *name;
    const char *suffix; // of the files that are written into a folder
    struct error *(*write)(const struct trace *trace, struct export_request request);
    bool has_measure;
} formats[] = {
    {"chrome", "json.gz", export_chrome, false}, {"perfetto", "pftrace", export_perfetto, false},
    {"pprof", "pb.gz", export_pprof, true},      {"folded", "folded", export_folded, true},
    {"sqlite", "sqlite", export_sqlite, false},  {"snapshot", "pickle", export_snapshot, false},
};

struct export_options {
    const struct format *format;
    struct export_request request;
    bool force, has_measure;
    struct part_request part;
};

static struct error *parse_format(const char *name, struct export_options *chosen)
{
    for (chosen->format = formats; chosen->format < formats + COUNT_OF(formats); chosen->format++)
        if (strcmp(chosen->format->name, name) == 0)
            return NULL;
    return error_new(ERROR_USAGE, "unknown format '%s'; choose " FORMAT_NAMES, name);
}

static struct error *parse_measure(const char *name, struct export_options *chosen)
{
    chosen->has_measure = true;
    chosen->request.measure = strcmp(name, "gpu") == 0 ? MEASURE_GPU : MEASURE_CPU;
    if (strcmp(name, "gpu") != 0 && strcmp(name, "cpu") != 0)
        return error_new(ERROR_USAGE, "--measure takes cpu or gpu, not '%s'", name);
    return NULL;
}

static struct error *parse_options(int argc, char **argv, struct export_options *chosen)
{
    static const struct option options[] = {{"format", required_argument, NULL, OPTION_FORMAT},
                                            {"output", required_argument, NULL, 'o'},
                                            {"force", no_argument, NULL, 'f'},
                                            {"rank", required_argument, NULL, OPTION_RANK},
                                            {"measure", required_argument, NULL, OPTION_MEASURE},
                                            {0}};
    int option;
    struct error *error = NULL;
    while (!error &&
           !(error = cli_next_trace_option(argc, argv, ":o:f", options, &chosen->part, &option)) &&
           option != -1) {
        if (option == OPTION_FORMAT)
            error = parse_format(optarg, chosen);
        else if (option == OPTION_MEASURE)
            error = parse_measure(optarg, chosen);
        else if (option == OPTION_RANK)
            error = parse_rank("--rank", optarg, &chosen->request.rank);
        else if (option == 'o')
            chosen->request.path = optarg;
        else
            chosen->force = true;
    }
    return error;
}

static bool has_rank(const struct trace *trace, int32_t rank)
{
    VECTOR_EACH (process, &trace->processes)
        if (process->rank == rank)
            return true;
    return false;
}

static struct error *check_output(const struct trace *trace, struct export_options options)
{
    const char *path = options.request.path;
    if (trace_has_file(trace, path))
        return error_new(ERROR_FAILED, "'%s' is the trace itself; choose another -o", path);
    return new_file_check(path, options.force);
}

static struct error *write_file(const struct trace *trace, struct export_options options)
{
    if (strcmp(options.request.path, "-") == 0) {
        options.request.fd = dup(STDOUT_FILENO);
        return options.request.fd < 0 ? error_os(errno, "cannot write to standard output")
                                      : options.format->write(trace, options.request);
    }
    SCOPED(new_file) struct new_file file = {0};
    struct error *error = check_output(trace, options);
    if (error || (error = new_file_open(options.request.path, options.force, &file)))
        return error;
    options.request.fd = file.fd;
    options.request.file = file.draft;
    return (error = options.format->write(trace, options.request)) ? error : new_file_commit(&file);
}

const char *export_suffix(const char *format)
{
    struct export_options options = {0};
    SCOPED(error) struct error *error = parse_format(format, &options);
    return error ? NULL : options.format->suffix;
}

struct error *export_beside(const char *trace_path, const char *format, bool force)
{
    struct export_options options = {.request.rank = UNKNOWN, .force = force};
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = parse_format(format, &options) ?: trace_open(&trace_path, 1, &trace);
    if (error)
        return error;
    SCOPED(buffer) struct buffer path = {0};
    options.request.path = output_export_name(trace_path, options.format->suffix, &path);
    if (!(error = path.failed ? error_no_memory() : write_file(trace, options)))
        cli_say("Exported %s", options.request.path);
    return error;
}

static struct error *for_each_rank(const struct trace *trace, struct export_options options,
                                   struct error *(*act)(const struct trace *,
                                                        struct export_options))
{
    const char *folder = options.request.path;
    SCOPED(map) struct map done = {0};
    VECTOR_EACH (process, &trace->processes) {
        if (!export_takes(options.request, process) || map_find(&done, process->rank))
            continue;
        SCOPED(buffer) struct buffer path = {0};
        buffer_printf(&path, "%s%srank%d.%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                      process->rank, options.format->suffix);
        struct export_options one = options;
        one.request.rank = process->rank;
        one.request.path = buffer_string(&path);
        if (path.failed || !map_put(&done, process->rank, 1))
            return error_no_memory();
        struct error *error = process->rank == UNKNOWN ? NULL : act(trace, one);
        if (error)
            return error;
    }
    return NULL;
}

static struct error *write_folder(const struct trace *trace, struct export_options options)
{
    const char *folder = options.request.path;
    size_t unranked = 0;
    VECTOR_EACH (process, &trace->processes)
        unranked += process->rank == UNKNOWN;
    if (unranked == trace->processes.count)
        return error_new(ERROR_FAILED,
                         "'%s' is a folder, for a file of each rank, but the trace has no ranks; "
                         "give -o a file",
                         folder);
    struct error *error = for_each_rank(trace, options, check_output);
    if (error)
        return error;
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return error_os(errno, "cannot create '%s'", folder);
    if (unranked && options.request.rank == UNKNOWN)
        cli_say("gputap: processes without a rank are left out: %zu", unranked);
    return for_each_rank(trace, options, write_file);
}

static bool names_folder(const char *path)
{
    struct stat status;
    return fnmatch("*/", path, 0) == 0 || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static struct error *run_export(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    struct export_options options = {.request = {.path = "", .rank = UNKNOWN}};
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = parse_options(argc, argv, &options);
    if (error)
        return error;
    if (!options.format)
        return error_new(ERROR_USAGE, "choose a format with --format: " FORMAT_NAMES);
    if (options.has_measure && !options.format->has_measure)
        return error_new(ERROR_USAGE, "--measure is for pprof and folded; %s has everything",
                         options.format->name);
    if (!*options.request.path)
        return error_new(ERROR_USAGE, "name the output file with -o");
    if ((error = cli_open_traces(argc, argv, &options.part, &trace)))
        return error;
    if (options.request.rank != UNKNOWN && !has_rank(trace, options.request.rank))
        return error_new(ERROR_NOT_FOUND, "the trace has no rank %d; 'gputap report' lists them",
                         options.request.rank);
    cli_warn_if_partial(trace);
    error = names_folder(options.request.path) ? write_folder(trace, options)
                                               : write_file(trace, options);
    cli_tell_damage_met(trace);
    if (!error && options.request.measure == MEASURE_GPU && trace_is_history(trace))
        cli_say("gputap: " GPU_ESTIMATE_NOTE);
    return error;
}

const struct verb export_verb = {
    .name = "export",
    .summary = "write a trace in another tool's format",
    .help =
        "usage: gputap export TRACE... --format FORMAT -o FILE [options]\n\n" TRACE_HELP "\n"
        "  --format FORMAT\n"
        "        chrome       JSON as PyTorch's profiler writes it, for HolisticTraceAnalysis\n"
        "        perfetto     protobuf for ui.perfetto.dev and Perfetto's trace processor\n"
        "        pprof        CPU and GPU time by stack\n"
        "        folded       a line for each stack, for flame graphs\n"
        "        sqlite       the tables of 'gputap query'\n"
        "        snapshot     the allocator's snapshot, as a pickle for PyTorch's memory_viz\n"
        "  -o, --output FILE  where to write; gzipped if the name ends in .gz.\n"
        "                     A FOLDER/ gets a file for each rank; - is standard output\n"
        "  -f, --force        overwrite FILE\n"
        "  --rank N           only this rank\n"
        "  --measure cpu|gpu  the time that folded has and pprof shows first (cpu);\n"
        "                     of a store pprof has only that, and gpu is an estimate\n\n" PART_HELP
        "example: gputap export train.tap --format perfetto -o train.pftrace\n",
    .run = run_export,
};
