// What gputap runs of itself on other hosts.
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/nodes/nodes.h"
#include "record/remote/serve.h"

static void become_verb(int argc, char **argv)
{
    exit(cli_run_words(argc, argv));
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    if (argc == 2 && strcmp(argv[1], "serve") == 0)
        return ssh_serve(become_verb);
    if (argc > 3 && (strcmp(argv[1], "join") == 0 || strcmp(argv[1], "start") == 0))
        return node_join(argv[2], strcmp(argv[1], "join") == 0, argv + 3);
    if (argc == 4 && strcmp(argv[1], "shell") == 0)
        return node_join_shell(argv[2], argv[3]);
    return error_new(ERROR_USAGE,
                     "'node' is for gputap's own use; give --ssh or --multi-node-mode");
}

const struct verb node_verb = {
    .name = "node",
    .help = "'gputap node' is what --ssh and --multi-node-mode run on each node.\n",
    .run = run,
    .takes_command = true,
};
