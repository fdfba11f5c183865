// An ELF file as it is loaded in another process. It is read from that process's memory, since the
// file may be in another container, or replaced by now. All that is read there is untrusted.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct module {
    int memory;
    uint64_t bias, symbols, strings, versions, gnu_hash, sysv_hash, relocations, relocations_size;
};

struct symbol {
    uint64_t address, size; // for a thread-local variable, the address is its offset in the module
};

static inline bool symbol_holds(struct symbol symbol, uint64_t address)
{
    return address - symbol.address < symbol.size;
}

/** By the address of its ELF header. */
bool module_open(int memory, uint64_t header, struct module *out);

/** By the two addresses that the dynamic loader lists. */
bool module_open_dynamic(int memory, uint64_t bias, uint64_t dynamic, struct module *out);

/** The default version of a symbol that the module defines; all zero if there is none. */
struct symbol module_symbol(const struct module *module, const char *name);

/** How far the module's thread-local variables lie from the thread pointer; 0 if unknown. */
int64_t module_tls_offset(const struct module *module);
