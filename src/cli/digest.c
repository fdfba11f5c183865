#include "cli/cli.h"
#include "server/prepare.h"

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    return argc == 2 ? prepare_file_for_merging(argv[1])
                     : error_new(ERROR_USAGE, "name one .tap file");
}

const struct verb digest_verb = {
    .name = "digest",
    .help =
        "usage: gputap digest FILE\n\n"
        "What 'gputap agent' runs on a capture: analyses each process, and adds the results to\n"
        "the file, so that the server has only to merge them with other nodes'.\n",
    .run = run,
};
