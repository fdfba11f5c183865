// A loaded library's dynamic section: what it imports and defines. Nothing here calls the loader.
#pragma once

#include <link.h>
#include <stdbool.h>

struct dynamic {
    uintptr_t base;
    const Elf64_Dyn *entries;                 // NULL if it has none
    uintptr_t read_only_start, read_only_end; // whole pages
    const uint32_t *gnu_hashes, *old_hashes;
};

/** By its segments: another library may lie in a gap between them. */
bool dynamic_holds(const struct dl_phdr_info *library, const void *address);

struct dynamic dynamic_of(const struct dl_phdr_info *library);

/** The libraries up to this one were loaded at the start, and so are never unloaded. */
bool dynamic_is_loader(const struct dynamic *library);

bool dynamic_links_to(const struct dynamic *library, const char *prefix);

struct dynamic_import {
    void **slot;
    const char *name;
    uint32_t symbol;
    bool is_read_only;
    bool is_call; // a slot of the PLT, which may be bound lazily
};

/** Stops, and is false, when `visit` is. */
bool dynamic_each_import(const struct dynamic *library,
                         bool (*visit)(void *context, const struct dynamic_import *import),
                         void *context);

/** The version that an import asks for, or "". */
const char *dynamic_import_version(const struct dynamic *library,
                                   const struct dynamic_import *import);

/** The default version of a symbol that the library defines, or NULL. */
const Elf64_Sym *dynamic_find(const struct dynamic *library, const char *name);

/** Call with forks blocked, which also keeps two writers from one page. */
bool dynamic_write(void **slot, bool is_read_only, void *value);
