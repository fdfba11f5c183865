// The probe's life: its start, its thread, and what becomes of both at a fork or exit.
#pragma once

#include <stdbool.h>

bool life_has_thread(void);

/** Returns once the kernel has forgotten the probe's thread. False if it has not. Keeps errno. */
bool life_pause_thread(void);
void life_resume_thread(void);
