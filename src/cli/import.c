#include "import/import.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/new_file.h"
#include "cli/progress.h"
#include "cli/traces.h"
#include "server/prepare.h"
#include "trace/clip.h"
#include "trace/store/read.h"

/** Takes over `fd`. `converted` is a file that holds just this trace, or -1. */
static struct error *write_trace(const struct trace *trace, int converted, int fd, const char *path)
{
    if (converted >= 0)
        return copy_and_close(converted, fd, path);
    struct error *error;
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    if ((error = trace_writer_open(fd, path, &writer)) || (error = trace_copy(trace, writer)))
        return error;
    return trace_writer_close(TAKE(writer));
}

static struct error *run_import(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"force", no_argument, NULL, 'f'}, {0}};
    const char *path = "";
    bool force = false;
    struct part_request part = {0};
    int option;
    struct error *error;
    while (!(error = cli_next_trace_option(argc, argv, ":o:f", options, &part, &option)) &&
           option != -1) {
        if (option == 'o')
            path = optarg;
        else
            force = true;
    }
    if (error)
        return error;
    if (optind >= argc)
        return error_new(ERROR_USAGE,
                         "name a .json, .json.gz, .sqlite or .tap file, or a folder of them");
    if (!*path)
        return error_new(ERROR_USAGE, "name the output file with -o");
    if ((error = new_file_check(path, force))) // before the long work
        return error;

    signal(SIGXFSZ, SIG_IGN); // a limit on file size should fail the write, not kill us
    SCOPED(trace) struct trace *trace = NULL;
    int converted = -1;
    struct import_progress progress = {.changed = progress_show_import};
    if (cli_names_store(argc, argv))
        error = store_read_part(argv[optind], &part, &trace);
    else
        error = import_convert((const char *const *)argv + optind, argc - optind, &progress, &trace,
                               &converted)
                    ?: trace_take_part(&trace, &part);
    if (error)
        return error;
    if (trace_has_file(trace, path))
        return error_new(ERROR_FAILED, "'%s' is the trace itself; choose another -o", path);
    cli_tell_repairs(trace);
    SCOPED(new_file) struct new_file file = {0};
    if ((error = new_file_open(path, force, &file)) ||
        (error = write_trace(trace, trace->part ? -1 : converted, file.fd, path)))
        return error;
    if (file.draft)
        cli_tell_unprepared(prepare_file_for_viewing(file.draft));
    if ((error = new_file_commit(&file)))
        return error;
    cli_tell_damage_met(trace);
    cli_say("gputap: wrote %" PRIu64 " events to %s", trace->events, path);
    return NULL;
}

const struct verb import_verb = {
    .name = "import",
    .summary = "convert another tool's traces to a .tap file",
    .help =
        "usage: gputap import FILE... -o FILE [-f]\n\n"
        "Each FILE is PyTorch's JSON (plain or gzip), an Nsight Systems .sqlite file, a memory\n"
        "snapshot's pickle, or a folder of them. Every command reads those directly; a .tap\n"
        "file is smaller and faster to read again. Damage is repaired, and each repair\n"
        "reported.\n"
        "A FILE may be a .tap file too, to merge several or to save a part, or the store of\n"
        "'gputap watch', to save a period of it.\n\n"
        "  -o, --output FILE  where to write\n"
        "  -f, --force        overwrite FILE\n\n" PART_HELP
        "example: gputap import traces/ -o train.tap\n",
    .run = run_import,
};
