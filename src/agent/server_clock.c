#include "agent/server_clock.h"

#include "base/clock.h"
#include "base/macros.h"

#define DRIFT_ONE_IN 10000 // how far two free-running clocks may part
#define VAGUE (20 * MILLISECOND)
#define LONGEST_TRIP SECOND

void server_clock_note(struct server_clock *clock, int64_t sent, int64_t time_us, int64_t received)
{
    if (time_us <= 0 || time_us > INT64_MAX / MICROSECOND)
        return;
    int64_t drift = MAX(received - clock->measured_at, 0) / DRIFT_ONE_IN;
    clock->lead.least -= drift;
    clock->lead.most += drift;
    clock->measured_at = MAX(clock->measured_at, received);
    clock_lead_narrow(&clock->lead, sent, time_us * MICROSECOND, received);
}

bool server_clock_is_vague(const struct server_clock *clock)
{
    return !clock->lead.is_measured || clock->lead.most - clock->lead.least > VAGUE;
}

int64_t server_clock_offset(const struct server_clock *clock, int64_t wall_lead)
{
    // The server reads its clock as it answers, so after a long poll the lower bound is the true
    // one.
    int64_t least = clock->lead.least - wall_lead;
    int64_t most = MIN(clock->lead.most - wall_lead, least + LONGEST_TRIP);
    if (!clock->lead.is_measured || (least <= 0 && most >= 0))
        return 0;
    return least + (most - least) / 2;
}
