// Small JSON files that survive a crash: whole, or as they were before. Only their owner reads
// them.
#pragma once

#include "base/error.h"
#include "base/json.h"

struct error *durable_write(const char *folder, const char *name, const json_t *value);
struct error *durable_rename(const char *folder, const char *from, const char *to);

/** NULL if it is absent or damaged. */
json_t *durable_read(const char *folder, const char *name);
