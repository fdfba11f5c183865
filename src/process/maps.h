// The mappings of a process.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

struct mapping {
    uint64_t start, end, offset, inode;
    bool readable, executable;
    const char *path; // may be empty; ends in " (deleted)" once the file is gone
    const char *name; // the path's last part
};

struct maps {
    VECTOR(struct mapping) mappings; // by address
    char *text;
};

/** Replaces what `maps` held. False, with errno, on failure. */
bool maps_read(pid_t pid, struct maps *maps);

/** The same for the text of a maps file, which it takes over. */
bool maps_parse(char *text, struct maps *maps);

void maps_free(struct maps *maps);

static inline void scoped_maps(struct maps *maps)
{
    maps_free(maps);
}

/** Each is NULL if there is none. */
const struct mapping *maps_at(const struct maps *maps, uint64_t address);
const struct mapping *maps_named(const struct maps *maps, const char *prefix);

/** The first mapping of the file that holds the Python interpreter, or NULL. */
const struct mapping *maps_python(const struct maps *maps);
