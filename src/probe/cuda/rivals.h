// The job's other users of CUPTI, which serves one client at a time. They always win.
#pragma once

#include <stdbool.h>

/** The name of a tool that is using CUPTI now, or NULL. Call while our own kinds are disabled. */
const char *rivals_find(void);

/**
 * Makes any library that links to CUPTI call `give_way`, on its own thread, before it takes CUPTI
 * over. Call again to cover libraries loaded since. False if one of them could not be covered.
 */
bool rivals_watch(void (*give_way)(void));

void rivals_unwatch(void);
