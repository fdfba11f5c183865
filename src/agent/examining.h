// An examination in a child, `gputap examine`. What to examine reaches it as JSON, in a file:
//   targets: as for targets_find, or none for the host alone
//   duration_ns, clock_offset_ns, step_entry, item, hides_bystanders
//   gaps: [{subject, reason, matters}]
//   prints_verdict: as `gputap diagnose --json`
#pragma once

#include "agent/state.h"

/** In the agent. `child` lacks only words and files. `verdict` may be NULL. */
struct error *examining_run(struct agent *agent, const json_t *order, int evidence,
                            struct child child, json_t **verdict, bool *was_short);

/** In the child. Appends what it is to print. */
struct error *examining_obey(const _Atomic bool *interrupted, struct buffer *output);
