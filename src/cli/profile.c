// PLACEHOLDER
#include "cli/cli.h"

const struct verb profile_verb = {.name = "profile", .summary = "start a program and record it"};
