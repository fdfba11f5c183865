// Hooks slow the host, and a slow host starves the GPU. That is not the job's fault.
#include "analysis/rules/rule.h"

// Nanoseconds: about the least that any tracer adds to a call.
#define LEAST_CALL_COST 200

/** Counts the calls that lie in episodes of each role. False when out of memory. */
static bool count_by_role(const struct evidence *evidence, double *counts)
{
    const struct calls *calls = &evidence->activity->calls;
    SCOPED(memory)
    uint8_t *roles = calloc(calls->tree.count, 1); // of each call's outermost episode
    counts[ROLE_NONE] = evidence->activity->api_calls;
    for (size_t id = 1; roles && id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        roles[id] = roles[call->parent] ? roles[call->parent] : call->role;
        if (call->track == evidence->main_track || call->track == evidence->helper_track)
            counts[roles[id]] += call->count;
    }
    return roles;
}

/** With no step timed unrecorded, a loader that is all tiny calls is given the benefit of doubt. */
static void doubt_loader(struct inquiry *inquiry, size_t first, double calls)
{
    for (size_t i = first; i < inquiry->findings.count; i++) {
        struct finding *finding = &inquiry->findings.items[i];
        if (finding->rule != &input_pipeline_rule || calls * LEAST_CALL_COST < finding->lost / 3.0)
            continue;
        finding->severity = SEVERITY_INFO;
        SAY(finding, " It makes so many calls that tracing them may account for that; record "
                     "without Python stacks to check.");
    }
}

/** Returns how much of `amount` the rule's finding took. */
static int64_t discount(struct inquiry *inquiry, size_t first, const struct rule *rule,
                        int64_t amount)
{
    for (size_t i = first; i < inquiry->findings.count; i++) {
        struct finding *finding = &inquiry->findings.items[i];
        int64_t taken = MIN(amount, finding->lost);
        if (finding->rule != rule || taken <= 0)
            continue;
        if (taken > finding->lost / 20)
            SAY(finding, " Of this, %s a step is the cost of recording, and is not counted.",
                TIME(taken / subject_periods(finding->subject)));
        finding->lost -= taken;
        // A small difference of two large and noisy figures proves nothing.
        if (finding->lost < taken / 2 && finding->lost < finding->subject->time / 3)
            finding->severity = SEVERITY_INFO;
        return taken;
    }
    return 0;
}

void discount_recording(struct inquiry *inquiry, const struct evidence *evidence, size_t first)
{
    int64_t overhead = inquiry->subjects[evidence->process].overhead, left = overhead;
    double counts[ROLE_COUNT] = {0}, total = 1;
    inquiry->failed |= !count_by_role(evidence, counts);
    if (!inquiry->subjects[evidence->process].knows_overhead) {
        doubt_loader(inquiry, first, counts[ROLE_INPUT]);
        return;
    }
    // The hooks' cost lies where their events do.
    for (int role = 0; role < ROLE_COUNT; role++)
        total += counts[role];
    left -= discount(inquiry, first, &input_pipeline_rule, overhead * (counts[ROLE_INPUT] / total));
    left -=
        discount(inquiry, first, &recompilation_rule, overhead * (counts[ROLE_COMPILE] / total));

    const struct rule *const host_bound[] = {&launch_bound_rule,  &host_sync_rule,
                                             &gpu_gaps_rule,      &gpu_time_util_rule,
                                             &pageable_copy_rule, &blocking_copy_rule};
    for (size_t i = 0; i < COUNT_OF(host_bound); i++)
        left -= discount(inquiry, first, host_bound[i], left);
}
