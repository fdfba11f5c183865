// The work on each library behind interpose.h. Call these with forks blocked, from within
// dl_iterate_phdr, whose lock keeps libraries from going; and only for those that are relocated.
#pragma once

#include <link.h>

#include "probe/native/interpose.h"

/** Adds to the functions that are redirected, or takes from them. */
void bindings_choose(struct interposed_set *set, bool is_wanted);

/** Finds each function's original. The first `known` libraries have been looked at before. */
void bindings_find_originals(size_t known);

/** False if an import could not be written. */
bool bindings_redirect(size_t known);

/** Redirects the imports that the loader has bound since, lazily. */
void bindings_catch_up(void);

/** Undoes the redirection of a set that is still chosen. */
void bindings_restore(const struct interposed_set *set);
