// An index of rows in memory, by keys and then by time, for the inner side of a join.
#pragma once

#include "analysis/sql/database.h"
#include "analysis/sql/filter.h"

struct row_list {
    VECTOR(struct event_row) rows; // by start
};

struct lookup {
    uint64_t keys;
    size_t count, leaves;
    struct lookup_entry {
        uint64_t hash;
        const struct event_row *row;
    } * entries;
    int64_t *last_ends; // a binary tree over the entries, with its root at 1
};

/** The entries that a filter may take lie from `next` up to `end`. */
struct lookup_range {
    size_t next, end;
    int64_t first_end;
};

/** Fills a lookup that has only its keys. The rows must outlast it. */
struct error *lookup_build(struct database *database, const struct row_list *list,
                           struct lookup *lookup);

struct lookup_range lookup_find(const struct lookup *lookup, const struct filter *filter);

/** NULL at the end. */
const struct event_row *lookup_next(const struct lookup *lookup, struct lookup_range *range);

void lookup_free(struct lookup *lookup);
