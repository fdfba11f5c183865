// What works on this host or for a process, and how to fix the rest. No process is touched.
#pragma once

#include "base/table.h"
#include "process/target.h"

/** A row for each check of the host, then of each target. *failed: something rules out a capture.
 */
struct error *doctor_examine(const target_list *targets, bool *failed, struct table **out);
