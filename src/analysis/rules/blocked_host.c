// In its usual step the main thread sleeps, or waits for a lock, a file, a socket or a process.
// With a GPU that matters only where the GPU idles, which gpu_gaps reports.
#include "analysis/rules/routine.h"
#include "analysis/rules/rule.h"

#define LEAST_SHARE 0.01 // that is worth another pass over the thread

static struct error *find_waits(struct evidence *evidence, struct suspects *waits)
{
    SCOPED(map) struct map blocking = {0};
    int64_t total = 0;
    VECTOR_EACH (call, &evidence->activity->calls.tree) {
        if (call->track != evidence->main_track || call->layer != LAYER_BLOCKED)
            continue;
        evidence->failed |= !map_put(&blocking, call->symbol, 1);
        total = time_add(total, call->total);
    }
    if (total <= LEAST_SHARE * spans_length(&evidence->scope))
        return NULL;
    SCOPED(cursor)
    struct cursor *events = cursor_open(
        evidence->trace, select_tracks(&evidence->main_track, 1, KIND_BIT(EVENT_C_CALL)));
    for (const struct event *event; (event = cursor_next(events));)
        if (map_find(&blocking, event->symbol))
            evidence_note(evidence, waits,
                          (struct suspect){.span = span_of(event),
                                           .limit = event->duration,
                                           .name = event->symbol});
    return cursor_failure(events);
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    // Without steps, waiting may be all that there is to do.
    if (evidence->has_gpu || !evidence->steps.rows.count || evidence->main_track == NO_TRACK)
        return;
    SCOPED(suspects) struct suspects waits = {0};
    if ((evidence->error = find_waits(evidence, &waits)))
        return;
    const char *caveat = keep_routine(evidence, &waits);
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &waits, &claim);
    struct finding *finding = finding_of_claim(inquiry, &blocked_host_rule, evidence, &claim);
    if (!finding)
        return;
    finding->title = "The main thread sleeps or waits in its steps";
    say_claim(finding, evidence, &claim, "blocking call");
    SAY(finding, "%s.", caveat);
    set_scene(finding, evidence, &claim);
    finding->advice =
        "Remove the wait, do it less often, or move it to another thread. If it is for "
        "data, fetch that a step ahead.";
}

static struct error *explain(const struct trace *trace, struct finding *finding)
{
    struct hotspot hotspot;
    return explain_scene(trace, finding, "it", &hotspot);
}

const struct rule blocked_host_rule = {
    .name = "blocked_host",
    .warning_share = 0.15,
    .examine = examine,
    .explain = explain,
};
