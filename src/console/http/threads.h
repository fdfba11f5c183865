#pragma once

#include "console/console.h"

/** A detached thread with a connection to the database of its own. */
struct error *thread_start_with_db(const struct console *console, const char *name,
                                   void (*run)(struct db *db, void *context), void *context);
