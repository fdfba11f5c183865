// Between capture ranges the Python hooks rest: they are out, and quick to put back.
#pragma once

#include <stdbool.h>

struct call_hook;

enum python_readiness {
    PYTHON_READY,
    PYTHON_COMING,
    PYTHON_LATE, // waiting would not help
};

/** For the thread that begins a range. If it has the GIL, it puts the hooks back itself. */
enum python_readiness resting_end_for_range(void);

/** Whether resting_tend has work. */
bool resting_is_due(void);

bool resting_now(void);

// These need the GIL.

/** The hook that is in for the capture, or NULL once it is out for good. */
void resting_set_hook(const struct call_hook *hook);

void resting_tend(void);
