// Arguments as JSON.
#pragma once

#include "base/bytes.h"
#include "trace/trace.h"

/** Appends `,"key":value` for each. */
void print_json_members(struct buffer *out, const struct arg_list *args);
