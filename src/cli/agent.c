// PLACEHOLDER
#include "cli/cli.h"

const struct verb agent_verb = {.name = "agent", .summary = "let a console profile this node"};
