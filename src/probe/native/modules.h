// Where the job's libraries lie, in a list that hooks can read without the loader's lock.
#pragma once

#include <link.h>
#include <stdbool.h>

struct module {
    uintptr_t start;                // of its ELF header
    uintptr_t code_start, code_end; // another library may lie between its code and its data
    uintptr_t unwind_index;
    const char *name; // the loader's, so freed with the library
};

/** Call on the probe's thread before the first use. */
void modules_prepare(void);

/** Call with forks blocked. */
void modules_refresh(void);

/** Changes when a library has been unloaded. */
uint32_t modules_generation(void);

/** What it finds may be out of date, so its addresses must be checked. */
bool modules_find(uintptr_t pc, struct module *out);

/** Its wire_module, or 0. */
uint32_t module_define(const struct module *module);
