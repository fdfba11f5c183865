// Our descendants. As a subreaper we lose none of them.
#pragma once

#include "base/proc.h"

/** On the main thread: its children, which orphans join. Other threads' children are helpers. */
void family_children(pid_list *out);

/** The child of ours that `pid` is or descends from; 0 if there is none. */
pid_t family_branch(pid_t pid);
