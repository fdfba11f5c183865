// Stacks of Python lines and operators that outlast a capture and its dictionary. An origin is the
// innermost frame of one; 0 is the empty stack. Any thread may call these.
#pragma once

#include <stdint.h>

/** A frame called by `caller`, which is what it returns once there is no room for more. */
uint32_t origins_add(uint32_t caller, const char *name, const char *file, uint32_t line);

/** The calling thread's Python frames. Needs no GIL. */
uint32_t origins_of_python(void);

/** The dictionary id of its wire_origin in the running capture. */
uint32_t origins_define(uint32_t origin);
