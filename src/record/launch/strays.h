// Descendants that have no probe, and so never report.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/map.h"

/**
 * Calls `found`, which takes over the error, once for each that was so at the last call too.
 * `known` starts empty, and is what the calls remember.
 */
void strays_find(struct map *known, void (*found)(void *context, pid_t pid, struct error *why),
                 void *context);
