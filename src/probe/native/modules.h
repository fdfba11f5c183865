// Where the job's libraries lie, in a list that hooks can read without the loader's lock.
#pragma once

#include <link.h>
#include <stdbool.h>

struct module {
    uintptr_t start;                // of its ELF header
    uintptr_t code_start, code_end; // another library may lie between its code and its data
    uintptr_t unwind_index;
    uint64_t head_hash; // to tell it from whatever has taken its place
    const char *name;   // the loader's, so freed with the library
};

/** Call on the probe's thread before the first use. */
void modules_prepare(void);

/** Call with forks blocked. */
void modules_refresh(void);

/** For the probe's thread: runs it while no library can be unloaded. False during a long fork. */
bool modules_hold(void (*run)(void *context), void *context);

/** Changes when a library has been unloaded. */
uint32_t modules_generation(void);

/** With `may_go`, the code could be unloaded meanwhile, so only lasting libraries are found. */
bool modules_find(uintptr_t pc, bool may_go, struct module *out);

/** Its wire_module, or 0. */
uint32_t module_define(const struct module *module);
