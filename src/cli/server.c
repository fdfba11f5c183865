// PLACEHOLDER
#include "cli/cli.h"

const struct verb server_verb = {.name = "server",
                                 .summary = "serve the console, for a fleet of agents"};
