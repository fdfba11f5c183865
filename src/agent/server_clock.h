// The server's time, as far as round trips tell it. Zeroed, it takes ours for the server's.
#pragma once

#include "record/remote/clocks.h"

struct server_clock {
    struct clock_lead lead; // over clock_now, so that it holds when our wall clock is set
    int64_t measured_at;
};

/** The server's clock read `time_us` while clock_now went from `sent` to `received`. */
void server_clock_note(struct server_clock *clock, int64_t sent, int64_t time_us, int64_t received);

/** Whether a quick round trip is needed: one that waited at the server says little. */
bool server_clock_is_vague(const struct server_clock *clock);

/**
 * The server's clock less our wall clock, which is `wall_lead` ahead of clock_now. 0 if they cannot
 * be told apart, as they may well be synchronised better than a round trip can show.
 */
int64_t server_clock_offset(const struct server_clock *clock, int64_t wall_lead);
