#include "console/reports/reader.h"

#include "cli/cli.h"

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    return reader_run(argc == 2 ? argv[1] : "");
}

const struct verb reader_verb = {
    .name = "reader",
    .help =
        "usage: gputap reader MODE\n\n"
        "What 'gputap server' runs to analyse, show or copy a record, within limits of its own.\n",
    .run = run,
};
