// PLACEHOLDER
#include "cli/cli.h"

const struct verb stop_verb = {.name = "stop", .summary = "end that recording and save it"};
