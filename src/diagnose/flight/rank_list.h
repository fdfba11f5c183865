// A group's members: torch's "[0, 1, 2, 8]", and the "0-2,8" of facts. Both keep the group's order.
#pragma once

#include "base/bytes.h"

#define MAX_RANK 9999999

/** Appends the short form of either. False, and nothing appended, if the bytes are no such list. */
bool rank_list_shorten(const char *list, size_t size, struct buffer *out);

// These take the short form.

/** The member at that place in the group, or UNKNOWN. */
int64_t rank_list_at(const char *list, int64_t place);

int64_t rank_list_count(const char *list);
