// PLACEHOLDER
#include "cli/cli.h"

const struct verb shutdown_verb = {.name = "shutdown",
                                   .summary = "end a launched program and its session"};
