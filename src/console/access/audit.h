// The audit log: who asked for what, and how it ended. Refusals are in it too.
#pragma once

#include "console/http/call.h"

/** Before anything is done. The entry gets its outcome once the call has an answer. */
struct error *audit_begin(struct call *call, const char *action);

struct error *audit_end(struct call *call);

struct error *handle_audit(struct call *call);
