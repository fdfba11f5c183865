// Our use of CUPTI, from taking it to leaving it as it was. One thread at a time.
#pragma once

#include <stdbool.h>

#include "probe/cuda/kineto_state.h"

/** On failure it reports why, and the session must be closed. */
bool session_open(struct kineto_state kineto);

/** Has CUPTI set itself up, which can take seconds, ahead of recording. Fails likewise. */
bool session_rehearse(void);

/** Whether CUPTI has set itself up, which it does once. */
bool session_has_set_up(void);

/** Starts recording. Fails as session_open does. */
bool session_record(void);

/** Undoes session_record, which may follow again. */
void session_pause(void);

/** Takes in the records that are complete, without waiting for the GPU. */
void session_flush(void);

/** Takes in all that there is, and undoes all but the subscription. */
void session_close(void);
