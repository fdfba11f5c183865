// What recording over ssh and recording a launcher's nodes have in common.
#pragma once

#include "base/words.h"
#include "cli/capture_flags.h"

/** Appends the request's options, but for those in the blank-separated `left_out`. */
bool nodes_pass_options(const struct capture_request *request, const char *left_out,
                        word_list *out);

/** Prints the summary of the traces, read together. */
struct error *nodes_summarise(const word_list *paths);
