// The programs and libraries of other processes. Each is read once, however many processes and
// containers have it, and so is each address in it. Any thread may call these functions.
#pragma once

#include "process/maps.h"
#include "process/stacks/frame_rules.h"

struct binaries;
struct binary;

/** NULL when out of memory. */
struct binaries *binaries_new(void);

/** Adds an owner. It is freed when each has called binaries_free. */
struct binaries *binaries_share(struct binaries *binaries);
void binaries_free(struct binaries *binaries);

/** The file behind one of the process's mappings, or NULL. It is held open until it is swept. */
struct binary *binaries_find(struct binaries *binaries, pid_t pid, int memory,
                             const struct maps *maps, const struct mapping *mapping);

/** The same for an open file, which it takes over. */
struct binary *binaries_adopt(struct binaries *binaries, int fd);

/** Once for each time that it was found. Accepts NULL. */
void binary_release(struct binary *binary);

/**
 * Frees those that all their finders have released, and the tables that nobody has needed since
 * that time, which are read again on demand. Tells whether it freed anything.
 */
bool binaries_sweep(struct binaries *binaries, int64_t unused_since);

/** Hexadecimal; may be empty. */
const char *binary_build_id(const struct binary *binary);

/** Turns an offset in the file into the address that the functions below take. */
bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *out);

/** Whether it is a program, and `address` is in its _start. */
bool binary_starts_at(const struct binary *binary, uint64_t address);

bool binary_rule(struct binary *binary, uint64_t address, struct frame_rule *out);

/** Where the function, or the detached part of one, that has a rule for `address` starts; or 0. */
uint64_t binary_function_start(struct binary *binary, uint64_t address);

struct function {
    const char *name; // NULL unless the address lies within a symbol; lasts as long as the binary
    uint64_t start;   // the address itself if that is unknown
};

struct function binary_function(struct binary *binary, uint64_t address);
