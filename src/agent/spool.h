// The tasks that this node holds, and their results until the server has them. From a task's start
// ID.json says what to tell the server if the agent dies now; ID.tap is its trace.
// Any thread may call these functions. Ids are plain names.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

#define LONGEST_TASK_ID 64
#define LEAST_TRACE_ROOM 1000000 // the limit holds for all that a capture writes, its probe too
#define TRACE_SUFFIX ".tap"

struct spool;

/** Takes up what an earlier run left. `limit` is of all traces together. */
struct error *spool_open(const char *data, uint64_t limit, struct spool **out);

/** Accepts NULL. */
void spool_close(struct spool *spool);

const char *spool_folder(const struct spool *spool);

/** False if it holds that task already, or too many. */
bool spool_begin(struct spool *spool, const char *id);

/** Sets room aside for the task's trace, and lowers *bytes to that. */
struct error *spool_reserve(struct spool *spool, const char *id, uint64_t *bytes);

/**
 * Takes over the task's result as the server is to get it, but for its `parts`. If that cannot be
 * stored, it still holds for as long as the agent runs.
 */
struct error *spool_note(struct spool *spool, const char *id, json_t *result);

json_t *result_of_failure(const char *reason);
bool result_has_trace(const json_t *result);

/** The result may be sent. */
void spool_finish(struct spool *spool, const char *id);

/** Deletes it: at once, or when it is finished. Ignores an id that it does not hold. */
void spool_drop(struct spool *spool, const char *id);

/** Appends the ids of all that it holds to an array. */
void spool_list(struct spool *spool, json_t *ids);

/** A new object with each finished task's result, by id. */
json_t *spool_finished(struct spool *spool);
