#pragma once

#include "console/console.h"

/** Runs the areas' chores. The end of the process may cut one short, as a kill would. */
struct error *chores_start(struct console *console);
