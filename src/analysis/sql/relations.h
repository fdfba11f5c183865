// How an event is tied to others. Each tie is worked out for a process when first asked for.
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/steps/list.h"

/** The API call that launched some GPU work, and the innermost operator or range around it. */
struct launcher {
    uint64_t link;
    int64_t id, start;
    int64_t operator_id; // 0 for none
    uint32_t operator_symbol;
    uint32_t order; // among its process's calls
};

struct process_relations;

struct relations {
    const struct trace *trace;
    struct process_relations *processes;
    char **args_texts; // by args id, once made
};

struct error *relations_open(const struct trace *trace, struct relations *relations);
void relations_free(struct relations *relations);

/** Of GPU work or an API call. *out is NULL if the call is not in the trace. */
struct error *relations_launcher(struct relations *relations, const struct event *event,
                                 const struct launcher **out);

/** The Python line that launched GPU work: a symbol, or 0. */
struct error *relations_line(struct relations *relations, const struct event *event, uint32_t *out);

/** The step in which the event began, or was launched. *out is NULL if there is none. */
struct error *relations_step(struct relations *relations, const struct event *event,
                             const struct event **out);

/** What a sample's weight is multiplied by to cover the time that was not observed. */
struct error *relations_scale(struct relations *relations, const struct event *sample, double *out);

struct nested_span {
    int64_t id, end;
    uint32_t symbol;
    size_t outer; // index + 1; for an unused entry, the next unused one
};

/** The spans that are running on each track, as a cursor passes them. Zeroed, it is empty. */
struct nesting {
    struct map top_by_track; // index + 1
    VECTOR(struct nested_span) spans;
    size_t unused;
};

/** The innermost span that contains the event, or one with id 0. */
struct nested_span nesting_around(struct nesting *nesting, const struct event *event);

/** False when out of memory. */
bool nesting_enter(struct nesting *nesting, const struct event *event, int64_t id);

/** Leaves it empty. */
void scoped_nesting(struct nesting *nesting);
