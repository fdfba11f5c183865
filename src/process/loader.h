// Loading a library into a running process.
#pragma once

#include <sys/types.h>

#include "base/error.h"

/**
 * NULL if nothing that can be seen from outside forbids loading; otherwise the cause and remedy.
 * Does not touch the process.
 */
struct error *loader_check(pid_t pid);

/**
 * Makes the process dlopen `image`, the probe, from a memfd. It checks all that loader_check does,
 * and returns once the probe has started, with the process untraced.
 * The process is unharmed if this program dies at any instant. Safe to call from several threads
 * at once, for different processes.
 */
struct error *loader_load(pid_t pid, const void *image, size_t size);

/** Why /proc/PID/fd and the like refuse us, given errno EACCES or EPERM: the cause and remedy. */
struct error *loader_explain_denial(pid_t pid);
