#include "agent/watching/answerer.h"

#include "cli/cli.h"

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    return argc == 3 ? answerer_run(argv[1], argv[2])
                     : error_new(ERROR_USAGE, "name a store and its node");
}

const struct verb answerer_verb = {
    .name = "answerer",
    .help = "usage: gputap answerer STORE NODE\n\n"
            "What 'gputap agent' runs to answer the console's questions about its history.\n",
    .run = run,
};
