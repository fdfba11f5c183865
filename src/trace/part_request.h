// What part_request.c, which reads the options of a part, shares with part.c.
#pragma once

#include "trace/part.h"

struct part_source {
    const char *name;
    uint64_t kinds;
};

/** Ends with a NULL name. */
extern const struct part_source part_sources[];

/** Says that a recording from `start` to `end` has nothing between the edges, which are instants.
 */
struct error *part_no_period(const struct part_request *fixed, const char *what, int64_t start,
                             int64_t end);

struct rank_range {
    int64_t first, last;
};

/** Reads a range of a list such as 0-3,7 and steps past it. False at the end, or at an error. */
bool ranks_next(const char **list, struct rank_range *range);

bool ranks_have(const char *list, int64_t rank);
