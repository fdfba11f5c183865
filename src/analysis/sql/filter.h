// The conditions that SQLite hands down to a table of events. They only narrow what is read:
// SQLite checks each row again.
#pragma once

#include <sqlite3.h>

#include "analysis/sql/fields.h"

struct filter {
    uint64_t kinds;
    int64_t first_start, last_start, first_end;
    uint64_t keys;                    // a bit for each field that must equal something
    uint64_t key_hash;                // the sum of key_hash over those values
    double rank, pid, process, track; // where they are keys
    bool wants_parents;
    bool is_lookup; // has keys or times that an index would find faster than a scan
};

/** xBestIndex. */
int filter_plan(const struct event_table *table, uint64_t event_count, sqlite3_index_info *info);

/** From the arguments of xFilter. */
struct filter filter_read(const struct trace *trace, const struct event_table *table, int flags,
                          const char *plan, sqlite3_value **values);

bool filter_takes_track(const struct filter *filter, const struct trace *trace, uint32_t track);

/** Equal for values that SQL finds equal. */
uint64_t key_hash(enum field field, struct cell value);
