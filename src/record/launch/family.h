// Our descendants. As a subreaper we lose none of them.
#pragma once

#include "base/map.h"
#include "base/proc.h"

/** On the main thread: its children, which orphans join. Other threads' children are helpers. */
void family_children(pid_list *out);

/**
 * The child of ours that `pid` is or descends from; 0 if there is none. `known` starts empty, and
 * remembers the answers for each process on the way.
 */
pid_t family_branch(pid_t pid, struct map *known);
