// What the parts of `gputap server` share. Each area lists its routes and its periodic chores.
#pragma once

#include "console/store/blobs.h"
#include "console/store/db.h"

struct console_options {
    const char *data;                   // a folder: the stores unless they are named, and caches
    const char *database;               // as for db_open
    const char *blobs;                  // as for blobs_open
    const char *webhook;                // may be NULL
    int64_t retention, audit_retention; // 0 keeps all
    int64_t lease;                      // for how long a silent agent or replica keeps its work
    uint64_t most_file_bytes;           // of an upload, or of one node's result
    uint64_t cache_bytes;               // of local copies of records; 0 for the default
    uint64_t reader_bytes; // of memory, for each child that reads a record; 0 for the default
};

struct console {
    struct console_options options;
    struct blobs *blobs;
    const char *url;        // as browsers know it, without a final slash
    _Atomic bool is_ending; // work that takes long should be handed back
    /** A line for the server's log. */
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
};

/** Every replica runs each one on a thread of its own, so it must claim what it works on. */
struct chore {
    const char *name; // NULL ends a list
    int64_t interval; // its rest between runs
    struct error *(*run)(struct console *console, struct db *db);
};

struct area {
    const struct endpoint *endpoints; // ends with a NULL method
    const struct chore *chores;       // may be NULL
    /** Appends Prometheus text. May be NULL. */
    struct error *(*metrics)(struct db *db, struct buffer *out);
};

extern const struct area access_area, store_area, fleet_area, reports_area, plans_area,
    openapi_area;

/** All of them, then NULL. */
extern const struct area *const console_areas[];
