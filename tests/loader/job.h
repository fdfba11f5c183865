// Jobs that check themselves while libraries are loaded into them.
#pragma once

#include <signal.h>
#include <stdbool.h>

#define CHECK(condition) ((condition) ? (void)0 : job_fail(__FILE__, __LINE__, #condition))

/** Set by SIGTERM, which also ends a blocking call. */
extern volatile sig_atomic_t job_done;

_Noreturn void job_fail(const char *file, int line, const char *condition);
void job_ready(void);

/** Starts a thread that takes no signals. A stack size of 0 is the default. */
void job_spawn(void *(*run)(void *), size_t stack_size);

void job_spin(unsigned rounds);

struct job_mode {
    const char *name;
    void (*run)(void); // calls job_ready, and returns once job_done is set
};

/** Each ends with an entry that has no name. */
extern const struct job_mode waiting_modes[], working_modes[];

/** Fills the registers, spins, and checks them. */
void job_hold_registers(void);

/** Spins in a restartable sequence, and checks that it did not go on after an interruption. */
void job_run_sequence(void);
