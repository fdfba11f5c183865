// Meeting a launched job's Python as it starts, loads an extension or forks, on the thread that
// does so. Polling would miss the first milliseconds after each.
#pragma once

#include <stdbool.h>

/** Once Python is found, initialised or not. Outside a capture it leaves nothing that runs often.
 */
void startup_watch(void);

/** Has os.fork tell the child when its interpreter is sound again. Needs the GIL. */
void startup_watch_forks(void);
