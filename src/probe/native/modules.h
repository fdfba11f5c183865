// Where the job's libraries lie, in a list that hooks can read without the loader's lock.
#pragma once

#include <link.h>
#include <stdbool.h>

struct module {
    uintptr_t start, end; // its ELF header is at the start
    uintptr_t unwind_index;
    const char *name; // the loader's, so freed with the library
};

struct module module_of(const struct dl_phdr_info *library);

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
