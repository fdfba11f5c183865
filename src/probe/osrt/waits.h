// What a call was waiting for.
#pragma once

#include "probe/native/thread.h"
#include "wire/osrt.h"

/** For the probe's thread: looks for the GIL, once there is a Python. */
void waits_tend(void);

/** Any thread may ask, even after the call's arguments have gone. Changes errno. */
enum wire_wait wait_of(const struct os_call *call, int64_t duration);
