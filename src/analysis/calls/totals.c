#include "analysis/calls/totals.h"

#include "analysis/calls/waits.h"

struct adding {
    const struct trace *trace;
    struct totals_request request;
    struct total *totals;
};

/** What lies under a call, itself included. */
struct subtree {
    int64_t gpu, own_gpu, ignored_waits;
};

static bool is_ignored(const struct adding *adding, const struct call *call)
{
    const bool *counts_waits = adding->request.counts_waits;
    return counts_waits && !counts_waits[call->track] && is_wait(adding->trace, call);
}

static struct error *add_process(void *context, uint32_t process, const struct activity *activity)
{
    const struct adding *adding = context;
    const struct totals_request *request = &adding->request;
    SCOPED(memory) struct subtree *under = calloc(activity->calls.tree.count, sizeof(*under));
    if (!under)
        return error_no_memory();
    VECTOR_EACH (work, &activity->work) {
        struct subtree *launcher =
            &under[request->kinds & OPERATOR_KINDS ? work->launch.op : work->launch.origin.python];
        launcher->gpu = launcher->own_gpu = time_add(launcher->gpu, work->end - work->start);
    }

    bool gpu_known = gpu_was_recorded(adding->trace, process);
    for (size_t id = activity->calls.tree.count - 1; id > 0; id--) {
        const struct call *call = &activity->calls.tree.items[id];
        struct subtree *own = &under[id], *parent = &under[call->parent];
        bool is_chosen = KIND_BIT(call->kind) & request->kinds;
        int64_t ignored = is_chosen && is_ignored(adding, call) ? call->self : 0;
        own->ignored_waits = time_add(own->ignored_waits, ignored);
        parent->ignored_waits = time_add(parent->ignored_waits, own->ignored_waits);
        parent->gpu = time_add(parent->gpu, own->gpu);
        parent->own_gpu = time_add(parent->own_gpu, is_chosen ? 0 : own->own_gpu);
        if (!is_chosen || (own->ignored_waits && own->ignored_waits >= call->total))
            continue;

        struct total *total = &adding->totals[call->symbol];
        total->kind = call->kind;
        total->count += call->count;
        if (!call->is_recursive || request->repeats_recursion)
            total->total = time_add(total->total, call->total - own->ignored_waits);
        total->self = time_add(total->self, call->self - ignored);
        total->gpu = time_add(total->gpu, call->is_recursive ? 0 : own->gpu);
        total->own_gpu = time_add(total->own_gpu, own->own_gpu);
        total->gpu_known |= gpu_known;
    }
    return NULL;
}

struct error *totals_read(const struct trace *trace, struct totals_request request,
                          struct total **out)
{
    SCOPED(memory) struct total *totals = calloc(trace->symbols.count, sizeof(*totals));
    if (!totals)
        return error_no_memory();
    struct adding adding = {trace, request, totals};
    struct error *error = activities_visit(trace, request.kinds, add_process, &adding);
    if (!error)
        *out = TAKE(totals);
    return error;
}
