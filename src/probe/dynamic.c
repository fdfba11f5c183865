#include "probe/dynamic.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define CALL_SLOT R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#else
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#endif

#define VERSION_IS_HIDDEN 0x8000

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)getpagesize();
}

static uint64_t value_of(const struct dynamic *library, int64_t tag)
{
    for (const Elf64_Dyn *entry = library->entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// glibc adds the base to most of these in place, unless the section is read-only.
static const void *table_of(const struct dynamic *library, int64_t tag)
{
    uintptr_t address = value_of(library, tag);
    return (const void *)(address && address < library->base ? library->base + address : address);
}

bool dynamic_holds(const struct dl_phdr_info *library, const void *address)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

struct dynamic dynamic_of(const struct dl_phdr_info *library)
{
    struct dynamic dynamic = {.base = library->dlpi_addr};
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        uintptr_t start = dynamic.base + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            dynamic.entries = (const Elf64_Dyn *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            dynamic.read_only_start = page_of(start);
            dynamic.read_only_end = page_of(start + segment->p_memsz);
        }
    }
    dynamic.gnu_hashes = table_of(&dynamic, DT_GNU_HASH);
    dynamic.old_hashes = table_of(&dynamic, DT_HASH);
    return dynamic;
}

bool dynamic_links_to(const struct dynamic *library, const char *prefix)
{
    const char *names = table_of(library, DT_STRTAB);
    for (const Elf64_Dyn *entry = library->entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strncmp(names + entry->d_un.d_val, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

bool dynamic_each_import(const struct dynamic *library,
                         bool (*visit)(void *context, const struct dynamic_import *import),
                         void *context)
{
    const struct {
        const Elf64_Rela *entries;
        size_t first, size;
    } tables[] = {
        {table_of(library, DT_JMPREL), 0, value_of(library, DT_PLTRELSZ)},
        {table_of(library, DT_RELA), value_of(library, DT_RELACOUNT), value_of(library, DT_RELASZ)},
    };
    const Elf64_Sym *symbols = table_of(library, DT_SYMTAB);
    const char *names = table_of(library, DT_STRTAB);
    for (size_t table = 0; table < sizeof(tables) / sizeof(*tables); table++) {
        for (size_t i = tables[table].first;
             tables[table].entries && i < tables[table].size / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *entry = &tables[table].entries[i];
            uint32_t type = ELF64_R_TYPE(entry->r_info), symbol = ELF64_R_SYM(entry->r_info);
            uintptr_t slot = library->base + entry->r_offset;
            if (type != CALL_SLOT && type != ADDRESS_SLOT)
                continue;
            struct dynamic_import import = {
                .slot = (void **)slot,
                .name = names + symbols[symbol].st_name,
                .symbol = symbol,
                .is_read_only = slot >= library->read_only_start && slot < library->read_only_end,
                .is_call = type == CALL_SLOT,
            };
            if (!visit(context, &import))
                return false;
        }
    }
    return true;
}

const char *dynamic_import_version(const struct dynamic *library,
                                   const struct dynamic_import *import)
{
    const Elf64_Half *versions = table_of(library, DT_VERSYM);
    const char *file = table_of(library, DT_VERNEED);
    for (uint64_t left = versions ? value_of(library, DT_VERNEEDNUM) : 0; left; left--) {
        const Elf64_Verneed *needs = (const Elf64_Verneed *)file;
        const char *at = file + needs->vn_aux;
        for (int i = 0; i < needs->vn_cnt; i++) {
            const Elf64_Vernaux *need = (const Elf64_Vernaux *)at;
            if (need->vna_other == (versions[import->symbol] & ~VERSION_IS_HIDDEN))
                return (const char *)table_of(library, DT_STRTAB) + need->vna_name;
            at += need->vna_next;
        }
        file += needs->vn_next;
    }
    return "";
}

static const Elf64_Sym *definition_at(const struct dynamic *library, uint32_t index,
                                      const char *name)
{
    const Elf64_Sym *symbol = (const Elf64_Sym *)table_of(library, DT_SYMTAB) + index;
    const Elf64_Half *versions = table_of(library, DT_VERSYM);
    bool matches = symbol->st_shndx != SHN_UNDEF &&
                   !(versions && versions[index] & VERSION_IS_HIDDEN) &&
                   strcmp((const char *)table_of(library, DT_STRTAB) + symbol->st_name, name) == 0;
    return matches ? symbol : NULL;
}

static const Elf64_Sym *find_by_gnu_hash(const struct dynamic *library, const uint32_t *table,
                                         const char *name)
{
    uint32_t hash = 5381, bucket_count = table[0], first_hashed = table[1];
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *hashes = buckets + bucket_count;
    for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i++) {
        uint32_t known = hashes[i - first_hashed];
        const Elf64_Sym *symbol = (known ^ hash) <= 1 ? definition_at(library, i, name) : NULL;
        if (symbol || known & 1)
            return symbol;
    }
    return NULL;
}

static const Elf64_Sym *find_by_old_hash(const struct dynamic *library, const uint32_t *table,
                                         const char *name)
{
    uint32_t hash = 0, bucket_count = table[0];
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
    }
    const uint32_t *buckets = table + 2, *chains = buckets + bucket_count;
    const Elf64_Sym *symbol = NULL;
    for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i && !symbol; i = chains[i])
        symbol = definition_at(library, i, name);
    return symbol;
}

const Elf64_Sym *dynamic_find(const struct dynamic *library, const char *name)
{
    if (library->gnu_hashes)
        return find_by_gnu_hash(library, library->gnu_hashes, name);
    return library->old_hashes ? find_by_old_hash(library, library->old_hashes, name) : NULL;
}

// Its name is whatever it was started by.
bool dynamic_is_loader(const struct dynamic *library)
{
    return dynamic_find(library, "_rtld_global");
}

bool dynamic_write(void **slot, bool is_read_only, void *value)
{
    void *page = (void *)page_of((uintptr_t)slot);
    if (is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(slot, value, __ATOMIC_SEQ_CST);
    if (is_read_only)
        mprotect(page, 1, PROT_READ);
    return true;
}
