// The call to --webhook of a stall: at least once, by any replica.
#pragma once

#include "console/console.h"

/** `record` has its `stall`. `report` may be NULL. A second call does nothing. */
struct error *webhook_queue(struct console *console, struct db *db, const json_t *record,
                            const json_t *report);

struct error *webhooks_deliver(struct console *console, struct db *db);

struct error *webhooks_measure(struct db *db, struct buffer *out);
