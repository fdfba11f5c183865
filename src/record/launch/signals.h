// The signals that are sent to us but meant for the job.
#pragma once

#include <signal.h>
#include <stdbool.h>

/**
 * Call before any thread starts or any signal's handling changes: notes what the job is to inherit,
 * and blocks those signals and SIGCHLD.
 */
void signals_hold(void);

const sigset_t *signals_held(void);

/** Forgets those that are pending, and handles signals as before signals_hold. */
void signals_release(void);

/** The same for the job's process, which keeps what is pending. Safe after fork. */
void signals_hand_down(void);

sigset_t signal_alone(int number);
bool signal_stops(int number);

/** Takes a signal's default action, without a core dump. */
void signal_suffer(int number);
