// PLACEHOLDER
#include "cli/cli.h"

const struct verb launch_verb = {.name = "launch",
                                 .summary = "start a program, to record it later"};
