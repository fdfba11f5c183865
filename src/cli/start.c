// PLACEHOLDER
#include "cli/cli.h"

const struct verb start_verb = {.name = "start", .summary = "begin recording a launched program"};
