// The file behind probe_shared.
#pragma once

#include <stdbool.h>

/** Maps a new one, in the old one's place if there was one. Returns its descriptor, or -1. */
int memfd_begin(void);

/** In a forked child: private pages take the place of the parent's, in case a hook was under way.
 */
void memfd_disown(void);

/** Gives the pool back to the system, unless a recorder may still read it. */
bool memfd_release_pages(void);
