// From the pattern that the user gave to the one that names each file of a capture.
#pragma once

#include "record/files/outputs.h"

/** Adds the folder, the extension and a series's number where they lack. The caller frees *out. */
struct error *output_pattern_complete(const struct output_request *request, char **out);

/** Of the existing files that the pattern names, the last. *path, to be freed, is NULL if none. */
struct error *output_series_highest(const char *pattern, struct output_facts facts, size_t *number,
                                    char **path);
