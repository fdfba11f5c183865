// What the API answers, apart from how it is asked. docs/internals/api.md describes the routes.
#pragma once

#include "analysis/flame/stacks.h"
#include "base/table.h"
#include "server/viewing.h"

/** Requests of one class never wait for those of another. */
enum route_class {
    ROUTE_INSTANT,  // needs no trace
    ROUTE_QUICK,    // reads a little of it
    ROUTE_SCAN,     // may read all of it
    ROUTE_ANALYSIS, // likewise, and its answer is kept
    ROUTE_QUERY,    // is posted, and may never end
    // These are of a store as it is now, and of no run.
    ROUTE_STORE, // reads no events
    ROUTE_HEAT,
    ROUTE_STORE_FLAME,
    ROUTE_CLASS_COUNT,
};

static inline bool route_class_is_of_store(enum route_class class)
{
    return class >= ROUTE_STORE;
}

/** Appends JSON, or CSV if the request wants it. ERROR_USAGE and ERROR_NOT_FOUND blame the asker.
 */
typedef struct error *route_answerer(struct viewing *viewing, const struct request *request,
                                     struct buffer *out);

struct route {
    const char *name;
    const char *parameters; // all that it takes but `run`, parted by spaces
    enum route_class class;
    route_answerer *answer;
};

/** The request's route, if there is one that takes its parameters. */
struct error *route_find(const struct request *request, const struct route **out);

struct error *route_answer(const struct route *route, struct viewing *viewing,
                           const struct request *request, struct buffer *out);

/** Answers a request such as "stats?report=ops". */
struct error *route_ask(struct viewing *viewing, const char *target, struct buffer *out);

void answer_with_error(const char *message, struct buffer *out);

// For the answerers.
void answer_with_table(const struct request *request, const struct table *table,
                       struct buffer *out);
struct error *read_measure(const struct request *request, enum measure *out);
route_answerer answer_history, answer_heat, answer_history_flame, answer_incident, answer_range_run;
route_answerer answer_diagnosis, answer_diff, answer_flame, answer_query;
route_answerer answer_layout, answer_tiles, answer_event, answer_arrows, answer_area, answer_search;

/** The HTTP status of a route's failure. */
int answer_status_of(const struct error *error);

/** The Content-Type of a route's answer. */
const char *answer_type_for(const struct request *request);
