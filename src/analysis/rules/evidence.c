#include "analysis/rules/evidence.h"

#include "base/words.h"
#include "trace/nodes.h"

static const struct span always = {-TIME_LIMIT, TIME_LIMIT};

static void add_suspects(struct spans *set, const struct suspects *suspects, struct span window)
{
    SCOPED(spans) struct spans added = {0};
    VECTOR_EACH (suspect, &suspects->list)
        spans_add(&added, MAX(suspect->span.start, window.start),
                  MIN(suspect->span.end, window.end));
    spans_unite(set, &added);
}

/** The main thread's spans of one kind whose symbols `match`. */
static struct error *read_main_thread(const struct evidence *evidence, enum event_kind kind,
                                      bool (*match)(const struct symbol *), struct spans *out)
{
    if (evidence->main_track == NO_TRACK)
        return NULL;
    SCOPED(cursor)
    struct cursor *events =
        cursor_open(evidence->trace, select_tracks(&evidence->main_track, 1, KIND_BIT(kind)));
    for (const struct event *event; (event = cursor_next(events));)
        if (match(&evidence->trace->symbols.items[event->symbol]))
            spans_add(out, event->start, event_end(event));
    return cursor_failure(events);
}

bool is_import(const struct symbol *symbol)
{
    return strcmp(symbol->name, "_find_and_load") == 0;
}

static struct span window_of(const struct evidence *evidence)
{
    struct trace_node node = trace_node_of(evidence->trace, evidence->process);
    return (struct span){node.start, node.end};
}

static bool is_module_body(const struct symbol *symbol)
{
    return strcmp(symbol->name, "<module>") == 0;
}

/** The interpreter collects everything once the script has ended. */
static struct error *leave_out_shutdown(struct evidence *evidence)
{
    SCOPED(spans) struct spans bodies = {0};
    struct error *error = read_main_thread(evidence, EVENT_PYTHON, is_module_body, &bodies);
    SCOPED(spans) struct spans shutdown = {0};
    VECTOR_EACH (body, &bodies.list)
        if (span_length(*body) > span_length(window_of(evidence)) / 2)
            spans_add(&shutdown, body->end, TIME_LIMIT);
    spans_subtract(&evidence->scope, &shutdown);
    return error;
}

/** Steps and GPU work say where start-up ends. This is for a job that has neither. */
static struct error *leave_out_imports(struct evidence *evidence)
{
    bool has_imports = false;
    VECTOR_EACH (symbol, &evidence->trace->symbols)
        has_imports |= is_import(symbol);
    if (!has_imports || evidence->steps.rows.count)
        return NULL;
    SCOPED(spans) struct spans imports = {0};
    struct error *error = read_main_thread(evidence, EVENT_PYTHON, is_import, &imports);
    spans_subtract(&evidence->scope, &imports);
    return error ?: leave_out_shutdown(evidence);
}

static bool is_queue_wait(const struct symbol *symbol)
{
    return ends_with(symbol->name, "get") && ends_with(symbol->file, "queue.py");
}

static bool is_computation(const struct symbol *symbol)
{
    return starts_with(symbol->name, "aten::");
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct suspect *)a)->span.start,
                   ((const struct suspect *)b)->span.start);
}

/** Waiting on a queue while another thread is in the loader is waiting for input. */
static struct error *add_prefetch_waits(struct evidence *evidence, const struct spans *prefetching)
{
    SCOPED(spans) struct spans waits = {0};
    struct error *error = read_main_thread(evidence, EVENT_PYTHON, is_queue_wait, &waits);
    struct suspects *input = &evidence->episodes[ROLE_INPUT];
    VECTOR_EACH (wait, &waits.list)
        if (spans_within(prefetching, *wait) > span_length(*wait) / 2)
            evidence_note(evidence, input,
                          (struct suspect){.span = *wait, .limit = span_length(*wait)});
    vector_sort(&input->list, by_start);
    evidence->failed |= waits.failed;
    return error;
}

static struct error *find_episodes(struct evidence *evidence)
{
    SCOPED(spans) struct spans prefetching = {0};
    VECTOR_EACH (episode, &evidence->activity->episodes) {
        bool is_main = episode->track == evidence->main_track;
        if (episode->role == ROLE_INPUT && !is_main)
            spans_add(&prefetching, episode->start, episode->end);
        else if (episode->role != ROLE_SYNC && (episode->role != ROLE_CHECKPOINT || is_main))
            evidence_note(evidence, &evidence->episodes[episode->role],
                          suspect_of_episode(episode));
    }
    return prefetching.list.count ? add_prefetch_waits(evidence, &prefetching) : NULL;
}

/** Without a GPU, a collective is exposed while the main thread does nothing else that is known. */
static struct error *find_host_collectives(struct evidence *evidence)
{
    VECTOR_EACH (collective, &evidence->episodes[ROLE_COLLECTIVE].list) {
        evidence_note(evidence, &evidence->collectives, *collective);
        spans_add(&evidence->collective_waits, collective->span.start, collective->span.end);
    }
    if (!evidence->collectives.list.count)
        return NULL;
    SCOPED(spans) struct spans working = {0};
    struct error *error = read_main_thread(evidence, EVENT_OPERATOR, is_computation, &working);
    evidence->computes = working.list.count;
    for (enum role role = ROLE_INPUT; role <= ROLE_GC; role++)
        add_suspects(&working, &evidence->episodes[role], always);
    spans_unite(&evidence->exposed, &evidence->collective_waits);
    spans_subtract(&evidence->exposed, &working);
    return error;
}

static void set_scope(struct evidence *evidence, struct span activity)
{
    struct spans *scope = &evidence->scope;
    VECTOR_EACH (row, &evidence->steps.rows)
        spans_add(scope, row->step->start, event_end(row->step));
    struct span window = window_of(evidence);
    if (scope->list.count)
        window = (struct span){scope->list.items[0].start, vector_last(&scope->list)->end};
    else
        spans_add(scope, activity.start, activity.end);
    // Where a step is one function's call, its input is fetched between steps.
    add_suspects(scope, &evidence->episodes[ROLE_INPUT], window);
    add_suspects(scope, &evidence->episodes[ROLE_COMPILE], window);
    add_suspects(scope, &evidence->episodes[ROLE_CHECKPOINT], window);
}

static struct error *read_whole_steps(struct evidence *evidence)
{
    struct error *error = step_figures_read(evidence->trace, evidence->process, &evidence->steps);
    size_t kept = 0;
    VECTOR_EACH (row, &evidence->steps.rows)
        if (step_is_whole(row->step) && row->step->duration)
            evidence->steps.rows.items[kept++] = *row;
    evidence->steps.rows.count = kept;
    return error;
}

struct error *evidence_gather(struct evidence *evidence)
{
    const struct trace *trace = evidence->trace;
    struct error *error = activity_of(trace, evidence->process, &evidence->activity);
    if (error || (error = read_whole_steps(evidence)))
        return error;
    evidence->has_gpu = trace->parts.items[evidence->process].kinds & KIND_BIT(EVENT_KERNEL);
    find_threads(evidence);
    if ((error = find_episodes(evidence)))
        return error;
    if (evidence->has_gpu) {
        set_scope(evidence, find_gpu_time(evidence));
        find_host_waits(evidence);
    } else {
        set_scope(evidence, window_of(evidence));
        error = leave_out_imports(evidence) ?: find_host_collectives(evidence);
        spans_unite(&evidence->starved, &evidence->scope);
        spans_subtract(&evidence->starved, &evidence->exposed);
    }
    spans_intersect(&evidence->starved, &evidence->scope);
    spans_intersect(&evidence->queued, &evidence->scope);
    spans_intersect(&evidence->exposed, &evidence->scope);
    spans_intersect(&evidence->slow_compute, &evidence->scope);
    spans_intersect(&evidence->collective_waits, &evidence->exposed);
    spans_unite(&evidence->idle, &evidence->starved);
    spans_unite(&evidence->idle, &evidence->queued);
    evidence->failed |= evidence->idle.failed || evidence->collective_waits.failed;
    return error;
}

void scoped_evidence(struct evidence *evidence)
{
    struct spans *sets[] = {&evidence->scope,           &evidence->starved,      &evidence->queued,
                            &evidence->exposed,         &evidence->slow_compute, &evidence->idle,
                            &evidence->collective_waits};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        scoped_spans(sets[i]);
    struct suspects *lists[] = {
        &evidence->gaps,          &evidence->collectives,     &evidence->slow_products,
        &evidence->pinned_copies, &evidence->pageable_copies, &evidence->syncs,
        &evidence->copy_waits,    &evidence->pageable_waits};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        scoped_suspects(lists[i]);
    for (size_t i = 0; i < ROLE_COUNT; i++)
        scoped_suspects(&evidence->episodes[i]);
    scoped_step_figures_list(&evidence->steps);
}
