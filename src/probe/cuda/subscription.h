// CUPTI's one subscription, and the callbacks that come through it. One thread at a time.
#pragma once

#include <stdbool.h>

#include "abi/cupti.h"

enum interest {
    INTEREST_LAUNCHES = 1,
    INTEREST_GRAPHS,
    INTEREST_WAITS, // for a whole context
    INTEREST_PROFILER_START,
    INTEREST_PROFILER_STOP,
    INTEREST_COUNT,
};

/** Gets a runtime or driver function's entry and exit, on the thread that calls it. */
typedef void call_listener(const struct cupti_callback_data *call);

/** An enum cupti_result. It may be ours already. */
int subscription_take(void);

bool subscription_is_ours(void);

/** Switches those callbacks on or, with NULL, off. An enum cupti_result. */
int subscription_follow(enum interest interest, call_listener *listener);

/** Likewise for the driver's launches, copies and sets, beside any listener that they have. Needs
 * the subscription. */
void subscription_guard_work(call_listener *listener);

void subscription_release(void);
