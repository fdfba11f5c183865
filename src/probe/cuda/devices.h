// Describing the devices that the job uses.
#pragma once

#include "probe/stream.h"

/** Asks the driver about them all, which is best done while its calls are not being traced. */
void devices_survey(void);

bool devices_are_known(void);
void devices_forget(void);

/** Whether a call on that thread at that time was the survey's. */
bool devices_were_asked(uint32_t tid, int64_t time);

/** Describes those on which the job has a primary context, busy or not. */
void devices_write_active(struct stream *stream);

/** Describes the device, unless that was done since the survey. */
void devices_write(struct stream *stream, uint32_t device);
