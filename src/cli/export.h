#pragma once

#include <stdbool.h>

#include "base/error.h"

const char *export_suffix(const char *format);

/** Writes run.tap's export beside it, as run.sqlite or whatever the format's suffix is. */
struct error *export_beside(const char *trace_path, const char *format, bool force);
