// An Nsight Systems export. Its tables appear only when they have rows and gain columns from one
// release to the next, so each is read whole and its columns are found by name.
#pragma once

#include <sqlite3.h>

#include "base/bytes.h"
#include "base/intern.h"
#include "base/vector.h"
#include "import/formats.h"
#include "import/gpu_order.h"

#define MAX_COLUMNS 24

/** A table being read. A column is named by its place in the list that was asked for. */
struct rows {
    sqlite3_stmt *statement;
    int64_t *allowance;      // the database's
    int places[MAX_COLUMNS]; // UNKNOWN for one that the table lacks
};

struct nsys_process {
    int64_t global_id;
    struct trace_process process;
    uint64_t kinds;
};

struct nsys_track {
    struct trace_track track;
    uint32_t id, process;
    struct last_kernel last_kernel;
};

struct database {
    struct import_job *job;
    struct trace_writer *writer;
    sqlite3 *sqlite;
    int status;  // SQLite's first failure
    bool failed; // memory ran out
    struct error *refusal;
    int64_t allowance; // of bytes yet to be read; rows that share a text each count it

    struct buffer strings, scratch;
    struct map string_offsets, kernel_symbols;
    uint32_t host, first_process;
    VECTOR(struct nsys_process) processes;
    struct map process_numbers;
    VECTOR(struct nsys_track) tracks;
    struct interner track_numbers;
    int64_t latest;
    struct gpu_order gpu_order;
};

/** `columns` ends with NULL. A table that is not there has no rows. */
struct rows rows_open(struct database *database, const char *table, const char *const *columns);
bool rows_next(struct database *database, struct rows *rows);

static inline void scoped_rows(struct rows *rows)
{
    sqlite3_finalize(rows->statement);
}

static inline bool rows_has(const struct rows *rows, int column)
{
    return rows->places[column] != UNKNOWN &&
           sqlite3_column_type(rows->statement, rows->places[column]) != SQLITE_NULL;
}

/** 0 if absent. */
static inline int64_t rows_integer(const struct rows *rows, int column)
{
    int place = rows->places[column];
    return place == UNKNOWN ? 0 : sqlite3_column_int64(rows->statement, place);
}

/** "" if absent. */
const char *rows_text(const struct rows *rows, int column);

/** The text that a column names in StringIds; "" if absent. */
const char *rows_string(const struct database *database, const struct rows *rows, int column);

// A global id is a machine, a process and a thread; the last two have 24 bits each.
#define ID_BITS 24
#define ID_MASK ((INT64_C(1) << ID_BITS) - 1)

/** Lasts until the next call. NULL when out of memory, or if there are too many. */
struct nsys_track *database_track(struct database *database, int64_t global_id,
                                  enum track_type type, int32_t device, int64_t id);

void database_read_events(struct database *database);
void database_describe(struct database *database);
