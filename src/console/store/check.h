#pragma once

#include "console/console.h"

/** For start-up, after db_migrate: the files must be writable, and belong to this database. */
struct error *stores_check(struct console *console, struct db *db);
