#include "import/import.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "cli/new_file.h"
#include "cli/traces.h"

static struct error *copy_file(int from, int to, const char *path)
{
    char bytes[1 << 16];
    for (off_t done = 0;;) {
        ssize_t got = pread(from, bytes, sizeof(bytes), done);
        ssize_t written = got > 0 ? write(to, bytes, got) : got;
        if (written < 0)
            return error_os(errno, "cannot write '%s'", path);
        if (!got)
            return NULL;
        done += written;
    }
}

static struct error *run_import(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"force", no_argument, NULL, 'f'}, {0}};
    const char *path = "";
    bool force = false;
    int option;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":o:f", options, &option)) && option != -1) {
        if (option == 'o')
            path = optarg;
        else
            force = true;
    }
    if (error)
        return error;
    if (optind >= argc)
        return error_new(ERROR_USAGE,
                         "name a .json, .json.gz or .sqlite file, or a folder of them");
    if (!*path)
        return error_new(ERROR_USAGE, "name the output file with -o");
    if ((error = new_file_check(path, force))) // before the long work
        return error;

    signal(SIGXFSZ, SIG_IGN); // a limit on file size should fail the write, not kill us
    SCOPED(trace) struct trace *trace = NULL;
    int converted;
    if ((error =
             import_convert((const char *const *)argv + optind, argc - optind, &trace, &converted)))
        return error;
    if (trace_has_file(trace, path))
        return error_new(ERROR_FAILED, "'%s' is the trace itself; choose another -o", path);
    cli_tell_repairs(trace);
    SCOPED(new_file) struct new_file file = {0};
    if ((error = new_file_open(path, force, &file)))
        return error;
    SCOPED(fd) int output = file.fd;
    if ((error = copy_file(converted, output, path)))
        return error;
    if (close(take_fd(&output)) != 0)
        return error_os(errno, "cannot write '%s'", path);
    if ((error = new_file_commit(&file)))
        return error;
    cli_say("gputap: wrote %" PRIu64 " events to %s", trace->events, path);
    return NULL;
}

const struct verb import_verb = {
    .name = "import",
    .summary = "convert another tool's traces to a .tap file",
    .help = "usage: gputap import FILE... -o FILE [-f]\n\n"
            "Each FILE is PyTorch's JSON (plain or gzip), an Nsight Systems .sqlite file, or a\n"
            "folder of them. Every command reads those directly; a .tap file is smaller and\n"
            "faster to read again. Damage is repaired, and each repair reported.\n\n"
            "  -o, --output FILE  where to write\n"
            "  -f, --force        overwrite FILE\n\n"
            "example: gputap import traces/ -o train.tap\n",
    .run = run_import,
};
