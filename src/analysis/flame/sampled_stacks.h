// Time by stack for threads that were sampled rather than recorded.
#pragma once

#include "analysis/flame/stacks.h"

/** Fills a set of the threads whose calls were recorded, if the trace has samples too. */
struct error *sampled_find_recorded(const struct trace *trace, struct map *recorded);

/** Adds a thread's samples below `root`, unless it was recorded, or is a helper that never ran. */
struct error *sampled_add_thread(const struct trace *trace, uint32_t track,
                                 const struct map *recorded, uint32_t root, struct stacks *stacks);

/** Adds the samples of a process of a store below `root`; those of the GPU as estimates. */
struct error *sampled_add_watched(const struct trace *trace, uint32_t process, enum measure measure,
                                  uint32_t root, struct stacks *stacks);

/** Adds a capture's CPU samples of a process, or else its Python samples. `steps` may be NULL. */
struct error *sampled_add_captured(const struct trace *trace, uint32_t process,
                                   const struct lane *steps, uint32_t root, struct stacks *stacks);
