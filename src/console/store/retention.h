// Deleting what has grown old.
#pragma once

#include "console/console.h"

/** A chore. */
struct error *retention_sweep(struct console *console, struct db *db);
