// The options of a start, on top of those that its session was launched with.
#pragma once

#include "cli/capture_flags.h"
#include "record/session/protocol.h"

/** Fills a zeroed request, whose texts then point into the other two. */
struct error *session_flags_merge(const struct capture_request *launch, const session_words *start,
                                  struct capture_request *merged);
