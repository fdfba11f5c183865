// Hooks slow the host, and a slow host starves the GPU. That is not the job's fault.
#include "analysis/rules/rule.h"

/** The share of the host's events, and so of the hooks' cost, that lies in episodes of each role.
 */
static void share_by_role(const struct evidence *evidence, const uint8_t *roles, double *shares)
{
    const struct calls *calls = &evidence->activity->calls;
    double total = evidence->activity->api_calls;
    for (size_t id = 1; id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        if (call->track != evidence->main_track && call->track != evidence->helper_track)
            continue;
        shares[roles[id]] += call->count;
        total += call->count;
    }
    for (int role = 0; role < ROLE_COUNT; role++)
        shares[role] /= MAX(total, 1);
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
        return taken;
    }
    return 0;
}

void discount_recording(struct inquiry *inquiry, const struct evidence *evidence, size_t first)
{
    int64_t overhead = inquiry->subjects[evidence->process].overhead, left = overhead;
    if (!overhead)
        return;
    const struct calls *calls = &evidence->activity->calls;
    SCOPED(memory)
    uint8_t *roles = calloc(calls->tree.count, 1); // of each call's outermost episode
    inquiry->failed |= !roles;
    if (!roles)
        return;
    for (size_t id = 1; id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        roles[id] = roles[call->parent] ? roles[call->parent] : call->role;
    }
    double shares[ROLE_COUNT] = {0};
    share_by_role(evidence, roles, shares);
    left -= discount(inquiry, first, &input_pipeline_rule, overhead * shares[ROLE_INPUT]);
    left -= discount(inquiry, first, &recompilation_rule, overhead * shares[ROLE_COMPILE]);

    const struct rule *const host_bound[] = {&launch_bound_rule,  &host_sync_rule,
                                             &gpu_gaps_rule,      &gpu_time_util_rule,
                                             &pageable_copy_rule, &blocking_copy_rule};
    for (size_t i = 0; i < COUNT_OF(host_bound); i++)
        left -= discount(inquiry, first, host_bound[i], left);
}
