// Corrects a file that was recorded on a host whose wall clock is wrong.
#pragma once

#include <stdint.h>

#include "base/error.h"

/** Notes at the end of the file, finished or not, that its anchors are `lead` ahead. */
struct error *trace_note_wall_lead(const char *path, int64_t lead);
