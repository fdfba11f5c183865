// What the verbs that record do about their files, before and after the capture.
#pragma once

#include "cli/capture_flags.h"

/** For profile and start, with "Saved FILE" said of each. The caller fills in the facts. */
struct output_request saving_request(const struct capture_request *request);

/** Writes the exports, then the last file's summary: by --stats, or else by `summarises`. */
struct error *saving_finish(const struct capture_request *request, const struct outputs *outputs,
                            const struct capture_result *result, bool summarises);
