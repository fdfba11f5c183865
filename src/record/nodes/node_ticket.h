// What a launcher carries to its nodes for us: how to record there.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

struct node_ticket {
    const char *token;  // of the run
    const char *folder; // of relative names
    const char *board;  // a folder in which nodes report, if they share it; may be empty
    int64_t began;      // by the wall clock
    VECTOR(char *) options;
    char *bytes; // that the texts of a parsed one point into
};

/** One word, which no shell or launcher takes apart. NULL when out of memory. */
char *node_ticket_print(const struct node_ticket *ticket);

/** Fills a zeroed ticket. */
struct error *node_ticket_parse(const char *word, struct node_ticket *out);

void scoped_node_ticket(struct node_ticket *ticket);
