// Loading a library into a running process.
#pragma once

#include <sys/types.h>

#include "base/error.h"

/**
 * Makes the process dlopen `image`, the probe, from a memfd. Returns once the probe has started,
 * with the process untraced, or else with the cause and remedy.
 * The process is unharmed if this program dies at any instant. Safe to call from several threads
 * at once, for different processes.
 */
struct error *loader_load(pid_t pid, const void *image, size_t size);
