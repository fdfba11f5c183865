// A store as the History page asks for it, segment by segment, as it is at each call.
// docs/internals/api.md defines the answers, which are appended to `out` as JSON. Times are
// nanoseconds since 1970. Threads may share a history.
#pragma once

#include <stdatomic.h>

#include "analysis/flame/flame.h"
#include "analysis/history/ranges.h"

#define HEAT_MOST_COLUMNS 2000

struct history;

/** Reads no segment yet. */
struct error *history_open(const char *folder, struct history **out);

/** Accepts NULL. */
void history_close(struct history *history);
DEFINE_SCOPED(history, history_close)

const char *history_folder(const struct history *history);

struct process_id {
    int32_t pid;
    int64_t began;
};

/** Reads "PID-BEGAN_MS". */
bool process_id_parse(const char *text, struct process_id *out);

/** The store's processes and incidents. */
struct error *history_list(struct history *history, struct buffer *out);

/**
 * From the first to the last that the store has of the process, or of all if that is NULL.
 * ERROR_NOT_FOUND if it has nothing.
 */
struct error *history_extent(struct history *history, const struct process_id *process,
                             struct time_range *out);

struct history_question {
    struct process_id process;
    struct time_range range;      // without its end; not empty
    const atomic_bool *abandoned; // ends the work with an error
};

struct error *history_heat(struct history *history, struct history_question question,
                           size_t most_columns, struct buffer *out);

/** As flame_of_history. `baseline` may be NULL. */
struct error *history_flame(struct history *history, struct history_question question,
                            enum measure measure, const struct time_range *baseline,
                            struct flame_basis *basis, struct table **out);
