// Operators' inputs, from the probe's words to the arguments by which Kineto's traces give them.
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "record/decode/feed.h"
#include "wire/torch.h"

/** Zeroed, it is empty. */
struct signatures {
    struct map args_by_key;
    size_t stored_bytes;
};

/** The id of the arguments; 0 if the record is malformed, or there are too many signatures. */
uint32_t signatures_args(struct signatures *known, struct feed *feed,
                         const struct wire_torch_inputs *inputs);

static inline void signatures_free(struct signatures *known)
{
    map_free(&known->args_by_key);
}
