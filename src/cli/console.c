// PLACEHOLDER
#include "cli/cli.h"

const struct verb console_verb = {.name = "console",
                                  .summary = "use a console from the command line"};
