// Stalls of watched jobs, each of which has a record.
#pragma once

#include "console/console.h"

/** Brings the record's `stall`, `ended` and `webhook` up to date. */
struct error *stall_annotate(struct db *db, const char *id);

struct error *tend_stalls(struct console *console, struct db *db);
