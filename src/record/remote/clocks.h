// How far hosts' wall clocks are apart, from round trips.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Zeroed, it is not measured. */
struct clock_lead {
    bool is_measured;
    int64_t least, most; // by which the host's clock is ahead of ours
    int64_t correction;  // by which it is taken to be ahead of the first measured host's
};

/** The host's clock read `answer` at some time while ours went from `sent` to `received`. */
void clock_lead_narrow(struct clock_lead *lead, int64_t sent, int64_t answer, int64_t received);

/**
 * Sets the corrections. Clocks that cannot be told apart get the same one, as they may well be
 * synchronised better than a round trip can show.
 */
void clock_leads_settle(struct clock_lead *const *leads, size_t count);
