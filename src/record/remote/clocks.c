#include "record/remote/clocks.h"

#include "base/macros.h"

#define LATEST_TIME (INT64_C(1) << 62)

void clock_lead_narrow(struct clock_lead *lead, int64_t sent, int64_t answer, int64_t received)
{
    if (answer < 0 || answer >= LATEST_TIME || received < sent)
        return;
    int64_t least = answer - received, most = answer - sent;
    // Bounds that contradict the earlier ones mean that a clock was set.
    bool agrees = lead->is_measured && least <= lead->most && most >= lead->least;
    lead->least = agrees ? MAX(lead->least, least) : least;
    lead->most = agrees ? MIN(lead->most, most) : most;
    lead->is_measured = true;
}

static int64_t middle(const struct clock_lead *lead)
{
    return lead->least + (lead->most - lead->least) / 2;
}

void clock_leads_settle(struct clock_lead *const *leads, size_t count)
{
    const struct clock_lead *first = NULL;
    for (size_t i = 0; i < count; i++) {
        struct clock_lead *lead = leads[i];
        if (!lead->is_measured)
            continue;
        first = first ?: lead;
        lead->correction = middle(lead) - middle(first);
        for (size_t j = i; j-- > 0;)
            if (leads[j]->is_measured && leads[j]->least <= lead->most &&
                lead->least <= leads[j]->most)
                lead->correction = leads[j]->correction;
    }
}
