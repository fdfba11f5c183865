// Stepping between every library of the process and some functions, for the length of a capture.
// Only imports are redirected: a call within one library is not seen unless it goes through one.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/shared.h"

struct interposed {
    const char *name;
    void *replacement;
    const char *version; // if the function's versions differ: the one that is stood in for

    // Set before the replacement can be called. It is the process's first definition, so perhaps
    // jemalloc's. Imports that are bound to another are left alone.
    void *original;
    const char *unloadable; // the name of its library, unless that stays for good
    bool is_glibcs;
    bool is_defined, is_plain; // plain: not an indirect function
    bool has_rival;            // some library has another definition
};

/** No function may be in two sets. */
struct interposed_set {
    enum wire_source source;
    struct interposed *functions;
    size_t count;
    bool is_in; // set by interpose_tend
};

/**
 * For the probe's thread, at every tick of a capture that wants the set. Redirects its functions in
 * all libraries but the probe; one that is loaded later follows at its loader's next dlsym or
 * dlopen, or the next tick. Also readies threads and stacks. Returns what is missed, with a remedy,
 * or ""; NULL if nothing can be redirected.
 */
const char *interpose_tend(struct interposed_set *set);

/**
 * Undoes that, if it was done. A replacement may still be running, and be called at any later time,
 * as in a forked child: it then has to pass the call on.
 */
void interpose_end(struct interposed_set *set);
