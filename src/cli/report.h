#pragma once

#include "base/error.h"

/** Prints the one-screen summary of the trace at `path` to stdout. */
struct error *report_print(const char *path);
