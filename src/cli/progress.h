// Progress on stderr: one line kept up to date on a terminal.
#pragma once

#include "import/progress.h"
#include "record/capture.h"

/** Also prints a few lines where stderr is no terminal. */
void progress_show(const struct capture_options *options, const struct capture_progress *progress);

void progress_say_delay(const struct capture_options *options);

/** For import_progress.changed. Small files show nothing. */
void progress_show_import(struct import_progress *progress);

/** Takes the line off the terminal. */
void progress_clear(void);
