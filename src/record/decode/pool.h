// Reading the blocks that a probe fills, and handing each record to its source's decoder.
#pragma once

#include "record/decode/feed.h"

struct pool;
struct step_log;

/** NULL when out of memory. `feed` must outlive the pool. */
struct pool *pool_create(struct wire_shared *shared, uint32_t capture, struct feed *feed);

/** Gets a private copy of each record, with record->size bytes, whose fields may lie. */
typedef void pool_visitor(void *context, const struct wire_record *record);

/** A pool without decoders, which can only be drained and destroyed. NULL when out of memory. */
struct pool *pool_create_raw(struct wire_shared *shared, uint32_t capture, pool_visitor *visit,
                             void *context);

/** Decodes all that is committed and frees the finished blocks. Returns the bytes decoded. */
size_t pool_drain(struct pool *pool);

/** A file ends at `time`, some while ago: writes what decoders still hold of the time before. */
void pool_settle(struct pool *pool, int64_t time);

/** The capture ended at `time`: writes the spans that were still open. */
void pool_finish(struct pool *pool, int64_t time);

/** How many records of a source made no sense. */
uint64_t pool_rejected(const struct pool *pool, enum wire_source source);

struct step_log *pool_steps(struct pool *pool);

/** Accepts NULL. */
void pool_destroy(struct pool *pool);
