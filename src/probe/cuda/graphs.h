// Where each node of a CUDA graph was captured, which its replays do not tell.
#pragma once

#include "probe/cuda/subscription.h"

/** For INTEREST_GRAPHS. */
call_listener graphs_note_call;
void graphs_note_node(uint32_t what, const struct cupti_resource *resource);

/** Once those callbacks are off. What is known is kept. */
void graphs_stop(void);

/** The dictionary id of the node's wire_origin, or 0 if it has none. */
uint32_t graphs_origin_of(uint64_t node);

/** A native program's nodes are seen, but have no origin. */
bool graphs_saw(uint64_t node);
