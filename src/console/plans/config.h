// A configuration of continuous profiling. The server reads a user's with this, and an agent reads
// the server's with it again.
#pragma once

#include "base/error.h"
#include "base/json.h"

/** *config has every field, and is the caller's. Errors are ERROR_USAGE. */
struct error *config_read(const json_t *given, json_t **config);

// For plans too.

struct error *check_short_name(const char *field, const char *text);

/** Refuses a member that `known` lacks, unless it is one that only answers have. */
struct error *check_members(const json_t *given, const json_t *known);

/** NULL for a member that is absent, null or "". */
json_t *given_member(const json_t *object, const char *key);
