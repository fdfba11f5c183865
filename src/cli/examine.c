#include "agent/examining.h"
#include "cli/cli.h"

static _Atomic bool interrupted;

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)argc, (void)argv, (void)status;
    cli_catch_signals(&interrupted);
    SCOPED(buffer) struct buffer output = {0};
    return examining_obey(&interrupted, &output) ?: cli_print(&output);
}

const struct verb examine_verb = {
    .name = "examine",
    .help = "usage: gputap examine\n\nWhat 'gputap agent' runs to gather a diagnosis's evidence.\n",
    .run = run,
};
