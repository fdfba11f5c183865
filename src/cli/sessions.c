// PLACEHOLDER
#include "cli/cli.h"

const struct verb sessions_verb = {.name = "sessions", .summary = "list the launched programs"};
