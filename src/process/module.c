#include "process/module.h"

#include <elf.h>
#include <string.h>

#include "process/memory.h"

// Far above any real file; they end the walk through a damaged one.
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_CHAIN 1024
#define MAX_RELOCATIONS 16384

#define VERSION_HIDDEN 0x8000

#define READ(module, address, object)                                                              \
    memory_read((module)->memory, address, &(object), sizeof(object))

bool module_open(int memory, uint64_t header, struct module *out)
{
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!memory_read(memory, header, &file, sizeof(file)) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_phnum > MAX_SEGMENTS ||
        !memory_read(memory, header + file.e_phoff, segments, file.e_phnum * sizeof(*segments)))
        return false;
    uint64_t bias = header, dynamic = 0;
    for (unsigned i = 0; i < file.e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            bias = header - segments[i].p_vaddr;
        if (segments[i].p_type == PT_DYNAMIC)
            dynamic = segments[i].p_vaddr;
    }
    return dynamic && module_open_dynamic(memory, bias, bias + dynamic, out);
}

bool module_open_dynamic(int memory, uint64_t bias, uint64_t dynamic, struct module *out)
{
    *out = (struct module){.memory = memory, .bias = bias};
    for (unsigned i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
        Elf64_Dyn entry;
        if (!READ(out, dynamic + i * sizeof(entry), entry))
            return false;
        // glibc relocates these in place where the section is writable.
        uint64_t value = entry.d_un.d_val, address = value < bias ? bias + value : value;
        switch (entry.d_tag) {
        case DT_NULL:
            return out->symbols && out->strings;
        case DT_SYMTAB:
            out->symbols = address;
            break;
        case DT_STRTAB:
            out->strings = address;
            break;
        case DT_VERSYM:
            out->versions = address;
            break;
        case DT_GNU_HASH:
            out->gnu_hash = address;
            break;
        case DT_HASH:
            out->sysv_hash = address;
            break;
        case DT_RELA:
            out->relocations = address;
            break;
        case DT_RELASZ:
            out->relocations_size = value;
            break;
        default:
            break;
        }
    }
    return false;
}

static bool match_symbol(const struct module *module, uint64_t index, const char *name,
                         struct symbol *out)
{
    Elf64_Sym symbol;
    uint16_t version = 0;
    if (!READ(module, module->symbols + index * sizeof(symbol), symbol) ||
        (module->versions && !READ(module, module->versions + index * sizeof(version), version)) ||
        symbol.st_shndx == SHN_UNDEF || version & VERSION_HIDDEN)
        return false;
    char found[128];
    memory_read_text(module->memory, module->strings + symbol.st_name, found, sizeof(found));
    if (strcmp(found, name) != 0)
        return false;
    uint64_t base = ELF64_ST_TYPE(symbol.st_info) == STT_TLS ? 0 : module->bias;
    *out = (struct symbol){base + symbol.st_value, symbol.st_size};
    return true;
}

static void find_by_gnu_hash(const struct module *module, const char *name, struct symbol *out)
{
    uint32_t hash = 5381, index, link = 0;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } table;
    if (!READ(module, module->gnu_hash, table) || !table.buckets)
        return;
    uint64_t buckets = module->gnu_hash + sizeof(table) + table.filter_words * sizeof(uint64_t);
    uint64_t chains = buckets + table.buckets * sizeof(index);
    if (!READ(module, buckets + hash % table.buckets * sizeof(index), index) || !index)
        return;
    for (unsigned i = 0; i < MAX_CHAIN && !(link & 1); i++, index++)
        if (!READ(module, chains + (index - table.first_symbol) * sizeof(link), link) ||
            ((link | 1) == (hash | 1) && match_symbol(module, index, name, out)))
            return;
}

static void find_by_sysv_hash(const struct module *module, const char *name, struct symbol *out)
{
    uint32_t hash = 0, bucket_count, index;
    for (const char *c = name; *c; c++) {
        hash = (hash << 4) + (unsigned char)*c;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    if (!READ(module, module->sysv_hash, bucket_count) || !bucket_count)
        return;
    uint64_t buckets = module->sysv_hash + 2 * sizeof(index);
    uint64_t link = buckets + hash % bucket_count * sizeof(index);
    for (unsigned i = 0; i < MAX_CHAIN; i++) {
        if (!READ(module, link, index) || !index || match_symbol(module, index, name, out))
            return;
        link = buckets + ((uint64_t)bucket_count + index) * sizeof(index);
    }
}

struct symbol module_symbol(const struct module *module, const char *name)
{
    struct symbol symbol = {0};
    if (module->gnu_hash)
        find_by_gnu_hash(module, name, &symbol);
    else if (module->sysv_hash)
        find_by_sysv_hash(module, name, &symbol);
    return symbol;
}

int64_t module_tls_offset(const struct module *module)
{
    // The loader has filled the slot of each such relocation with the offset plus the addend.
    for (uint64_t i = 0; i < module->relocations_size / sizeof(Elf64_Rela) && i < MAX_RELOCATIONS;
         i++) {
        Elf64_Rela relocation;
        uint64_t slot;
        if (!READ(module, module->relocations + i * sizeof(relocation), relocation))
            break;
        if (relocation.r_info == R_X86_64_TPOFF64 || relocation.r_info == R_AARCH64_TLS_TPREL)
            return READ(module, module->bias + relocation.r_offset, slot) && slot
                       ? slot - relocation.r_addend
                       : 0;
    }
    return 0;
}
