// Keeps the job's threads out of the driver's launches, copies and sets for a moment. CUPTI can
// crash the job if tracing is switched off during one.
#pragma once

#include "abi/cupti.h"

/** Before listening anew: the exits of the last calls went unheard. */
void work_gate_forget(void);

/** For the entry and exit of each such call, from before work_gate_close until after
 * work_gate_open. */
void work_gate_note_call(const struct cupti_callback_data *call);

/** Holds other threads at their next call, and waits for those that are in one; neither for long.
 */
void work_gate_close(void);

void work_gate_open(void);
