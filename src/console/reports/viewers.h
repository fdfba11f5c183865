// The few records that this replica holds open, each in a reader of its own.
#pragma once

#include "console/reports/reader_process.h"

struct viewer;

/** Begins to open the record, unless it is open. ERROR_BUSY if all viewers are in use. */
struct error *viewer_borrow(struct console *console, struct db *db, const json_t *record,
                            struct viewer **out);

/** Accepts NULL. */
void viewer_give_back(struct viewer *viewer);
DEFINE_SCOPED(viewer, viewer_give_back)

/** *reader is NULL if it is still opening after `patience`. The error is why it failed to. */
struct error *viewer_await(struct viewer *viewer, int64_t patience, const struct reader **reader);

/** The next to borrow its record gets a new one. */
void viewer_retire(struct viewer *viewer);

/** Closes unused viewers until the cache has room for `bytes`, as far as that helps. */
void viewers_make_room(const struct console *console, uint64_t bytes);

/** Closes those that are long unused, or whose record is gone. */
struct error *viewers_tidy(struct db *db);

size_t viewers_count(void);
