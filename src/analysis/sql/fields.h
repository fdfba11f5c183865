// The columns of the tables of events, and their values.
#pragma once

#include "analysis/sql/relations.h"
#include "base/bytes.h"

enum field {
    FIELD_NONE,
    FIELD_ID,
    FIELD_KIND,
    FIELD_NAME,
    FIELD_START,
    FIELD_DURATION,
    FIELD_END,
    FIELD_STEP,
    FIELD_RANK,
    FIELD_PID,
    FIELD_PROCESS,
    FIELD_TRACK,
    FIELD_ARGS, // those up to here are in every table
    FIELD_VALUE,
    FIELD_TID,
    FIELD_DEVICE,
    FIELD_STREAM,
    FIELD_CORRELATION,
    FIELD_LAUNCH_ID,
    FIELD_OPERATOR_ID,
    FIELD_OPERATOR,
    FIELD_LOCATION,
    FIELD_CLASS,
    FIELD_BYTES,
    FIELD_PARENT_ID,
    FIELD_SEQUENCE,
    FIELD_FILE,
    FIELD_LINE,
    FIELD_LOSS,
    FIELD_WHOLE,
    FIELD_WEIGHT,
    FIELD_ESTIMATE,
    FIELD_FUNCTION,
    FIELD_STACK_ID,
    FIELD_STACK,
    FIELD_REASON,
    FIELD_COUNT,
};

struct field_definition {
    const char *name;
    const char *type; // INTEGER, REAL, NUMERIC or TEXT
};

extern const struct field_definition fields[FIELD_COUNT];

#define MAX_OWN_FIELDS 10

struct event_table {
    const char *name;
    uint64_t kinds;
    enum field own_fields[MAX_OWN_FIELDS]; // after the common ones; FIELD_NONE ends them
};

/** The first has all events, and the others divide them up; but `samples` shows some of
 * `other_events` again. Ends with a NULL name. */
extern const struct event_table event_tables[];

/** Only a trace that may have samples has a table of them. */
bool event_table_exists(const struct trace *trace, const struct event_table *table);

/** FIELD_NONE past the last column. */
enum field field_at(const struct event_table *table, int column);

struct event_row {
    struct event event;
    int64_t id, parent_id;
};

/** Null, text, an id or an exact real. Text may be in `scratch`. */
struct error *field_read(struct relations *relations, const struct event_row *row, enum field field,
                         struct buffer *scratch, struct cell *out);

/** A JSON object in `scratch`, or NULL if there are no args. */
const char *args_as_json(const struct trace *trace, uint32_t args, struct buffer *scratch);
