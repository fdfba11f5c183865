#include "analysis/sql/relations.h"

#include "analysis/samples/coverage.h"
#include "analysis/stored_stacks.h"

struct linked_origin {
    uint64_t link;
    struct origin origin;
    uint32_t order;
};

/**
 * The vectors are sorted by link, as a map would take three times the memory. A runtime call and
 * the driver call within it share their link, and the first counts.
 */
struct process_relations {
    bool has_launchers, has_calls, has_steps, has_coverage;
    struct coverage coverage;
    VECTOR(struct launcher) launchers;
    VECTOR(struct linked_origin) origins;
    struct calls calls;
    struct step_list steps;
};

struct nested_span nesting_around(struct nesting *nesting, const struct event *event)
{
    uint64_t *top = nesting->spans.items ? map_find(&nesting->top_by_track, event->track) : NULL;
    while (top && *top) {
        size_t number = *top;
        struct nested_span *span = &nesting->spans.items[number - 1];
        if (span->end > event->start && span->end >= event_end(event))
            return *span;
        *top = span->outer;
        span->outer = nesting->unused;
        nesting->unused = number;
    }
    return (struct nested_span){0};
}

bool nesting_enter(struct nesting *nesting, const struct event *event, int64_t id)
{
    nesting_around(nesting, event);
    uint64_t *top = map_slot(&nesting->top_by_track, event->track);
    if (!top || (!nesting->unused && !vector_push(&nesting->spans, (struct nested_span){0})))
        return false;
    size_t number = nesting->unused ? nesting->unused : nesting->spans.count;
    struct nested_span *span = &nesting->spans.items[number - 1];
    nesting->unused = span->outer;
    *span = (struct nested_span){id, event_end(event), event->symbol, *top};
    *top = number;
    return true;
}

void scoped_nesting(struct nesting *nesting)
{
    map_free(&nesting->top_by_track);
    vector_free(&nesting->spans);
    nesting->unused = 0;
}

struct error *relations_open(const struct trace *trace, struct relations *relations)
{
    relations->trace = trace;
    relations->processes = calloc(trace->processes.count + 1, sizeof(*relations->processes));
    relations->args_texts = calloc(trace->args.count, sizeof(*relations->args_texts));
    return relations->processes && relations->args_texts ? NULL : error_no_memory();
}

void relations_free(struct relations *relations)
{
    for (size_t i = 0; relations->processes && i < relations->trace->processes.count; i++) {
        struct process_relations *process = &relations->processes[i];
        vector_free(&process->launchers);
        vector_free(&process->origins);
        scoped_calls(&process->calls);
        scoped_coverage(&process->coverage);
        scoped_step_list(&process->steps);
    }
    for (size_t i = 0; relations->args_texts && i < relations->trace->args.count; i++)
        free(relations->args_texts[i]);
    free(relations->args_texts);
    free(relations->processes);
}

static uint32_t process_of(const struct relations *relations, const struct event *event)
{
    return relations->trace->tracks.items[event->track].process;
}

#define FIND_LINK(vector, wanted)                                                                  \
    ({                                                                                             \
        size_t at = (wanted) ? vector_count_up_to(vector, link, (wanted)-1) : (vector)->count;     \
        at < (vector)->count && (vector)->items[at].link == (wanted) ? &(vector)->items[at]        \
                                                                     : NULL;                       \
    })

static int compare_launchers(const void *left, const void *right)
{
    const struct launcher *a = left, *b = right;
    return COMPARE(a->link, b->link) ?: COMPARE(a->order, b->order);
}

static int compare_origins(const void *left, const void *right)
{
    const struct linked_origin *a = left, *b = right;
    return COMPARE(a->link, b->link) ?: COMPARE(a->order, b->order);
}

static bool add_launcher(struct process_relations *process, struct nesting *operators,
                         const struct event *call, int64_t id)
{
    if (!call->link)
        return true;
    struct event instant = {.start = call->start, .track = call->track};
    struct nested_span op = nesting_around(operators, &instant);
    return vector_push(&process->launchers, (struct launcher){call->link, id, call->start, op.id,
                                                              op.symbol, process->launchers.count});
}

static struct error *read_launchers(struct relations *relations, uint32_t process)
{
    struct selection selection =
        select_process(relations->trace, process, OPERATOR_KINDS | API_KINDS);
    selection.numbered = true;
    SCOPED(nesting) struct nesting operators = {0};
    SCOPED(cursor) struct cursor *events = cursor_open(relations->trace, selection);
    for (const struct event *event; (event = cursor_next(events));) {
        int64_t id = cursor_event_id(events);
        if (event_is(event, API_KINDS)
                ? !add_launcher(&relations->processes[process], &operators, event, id)
                : !nesting_enter(&operators, event, id))
            return error_no_memory();
    }
    vector_sort(&relations->processes[process].launchers, compare_launchers);
    return cursor_failure(events);
}

struct error *relations_launcher(struct relations *relations, const struct event *event,
                                 const struct launcher **out)
{
    uint32_t id = process_of(relations, event);
    struct process_relations *process = &relations->processes[id];
    struct error *error = process->has_launchers ? NULL : read_launchers(relations, id);
    process->has_launchers = true;
    *out = error ? NULL : FIND_LINK(&process->launchers, event->link);
    return error;
}

static bool add_origin(void *context, const struct event *call, const struct launch *launch)
{
    struct process_relations *process = context;
    return !call->link ||
           vector_push(&process->origins,
                       (struct linked_origin){call->link, launch->origin, process->origins.count});
}

static struct error *read_origins(const struct trace *trace, uint32_t id,
                                  struct process_relations *process)
{
    struct call_observer observer = {.context = process, .api_call = add_origin};
    struct error *error = calls_walk(trace, id, PYTHON_KINDS | OPERATOR_KINDS | API_KINDS,
                                     &observer, &process->calls);
    vector_sort(&process->origins, compare_origins);
    return error;
}

struct error *relations_line(struct relations *relations, const struct event *event, uint32_t *out)
{
    // A graph's node has the stack at which it was captured.
    if ((*out = stack_line(relations->trace, event->stack)))
        return NULL;
    uint32_t id = process_of(relations, event);
    struct process_relations *process = &relations->processes[id];
    struct error *error = process->has_calls ? NULL : read_origins(relations->trace, id, process);
    process->has_calls = true;
    const struct linked_origin *launch = error ? NULL : FIND_LINK(&process->origins, event->link);
    *out = launch ? calls_line_of(&process->calls, relations->trace, launch->origin) : 0;
    return error;
}

struct error *relations_scale(struct relations *relations, const struct event *sample, double *out)
{
    *out = 1;
    if (relations->trace->tracks.items[sample->track].type != TRACK_STREAM)
        return NULL;
    uint32_t id = process_of(relations, sample);
    struct process_relations *process = &relations->processes[id];
    struct error *error =
        process->has_coverage ? NULL : coverage_read(relations->trace, id, &process->coverage);
    process->has_coverage = true;
    *out = coverage_gpu_scale(&process->coverage, sample->start);
    return error;
}

struct error *relations_step(struct relations *relations, const struct event *event,
                             const struct event **out)
{
    *out = event->kind == EVENT_STEP ? event : NULL;
    if (*out)
        return NULL;
    uint32_t id = process_of(relations, event);
    struct process_relations *process = &relations->processes[id];
    struct error *error =
        process->has_steps ? NULL : step_list_read(relations->trace, id, &process->steps);
    process->has_steps = true;
    if (error || !process->steps.steps.count)
        return error;
    const struct launcher *launcher = NULL;
    if (event_is(event, LAUNCHED_KINDS) &&
        (error = relations_launcher(relations, event, &launcher)))
        return error;
    if (event_is(event, GPU_WORK_KINDS) && !launcher &&
        !unlaunched_work_has_step(relations->trace, id))
        return NULL;
    size_t index = step_list_find(&process->steps, launcher ? launcher->start : event->start);
    *out = index < process->steps.steps.count ? &process->steps.steps.items[index] : NULL;
    return NULL;
}
