// A capture's progress on stderr: one line kept up to date on a terminal, a few lines elsewhere.
#pragma once

#include "record/capture.h"

void progress_show(const struct capture_options *options, const struct capture_progress *progress);

/** Takes the line off the terminal. */
void progress_clear(void);
