#include "process/stacks/elf_file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/hex.h"
#include "process/memory.h"

#define MAX_TABLE_SIZE (256 << 20)
#define MAX_ALIASES 8

#define read_table(file, vector, offset, bytes)                                                    \
    ((bytes) <= MIN((file)->size, MAX_TABLE_SIZE) &&                                               \
     vector_reserve(vector, (bytes) / sizeof(*(vector)->items) + 1) &&                             \
     memory_read((file)->fd, offset, (vector)->items, bytes) &&                                    \
     ((vector)->count = (bytes) / sizeof(*(vector)->items)))

static uint64_t padded(uint32_t size)
{
    return ((uint64_t)size + 3) / 4 * 4;
}

static void read_build_id(struct elf_file *file, const Elf64_Phdr *segment)
{
    uint8_t notes[1024];
    size_t size = MIN(segment->p_filesz, sizeof(notes));
    if (!memory_read(file->fd, segment->p_offset, notes, size))
        return;
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof(note) <= size; at += padded(note.n_descsz)) {
        memcpy(&note, notes + at, sizeof(note));
        at += sizeof(note) + padded(note.n_namesz);
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
            at + note.n_descsz > size)
            continue;
        hex_spell(notes + at, MIN(note.n_descsz, BUILD_ID_SIZE / 2), file->build_id);
    }
}

bool elf_file_open(int fd, struct elf_file *out)
{
    *out = (struct elf_file){.fd = fd};
    struct stat status;
    const Elf64_Ehdr *header = &out->header;
    if (fstat(fd, &status) != 0 || !memory_read(fd, 0, &out->header, sizeof(*header)) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    out->size = status.st_size;
    if (!read_table(out, &out->segments, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)))
        return false;
    VECTOR_EACH (segment, &out->segments)
        if (segment->p_type == PT_NOTE && !*out->build_id)
            read_build_id(out, segment);
    return true;
}

void elf_file_drop_tables(struct elf_file *file)
{
    vector_free(&file->functions);
    vector_free(&file->unwind_index);
    file->has_read_functions = file->has_read_index = false;
}

void elf_file_free(struct elf_file *file)
{
    vector_free(&file->segments);
    elf_file_drop_tables(file);
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *out)
{
    VECTOR_EACH (segment, &file->segments) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            offset - segment->p_offset < segment->p_filesz) {
            *out = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static int by_address(const void *left, const void *right)
{
    const struct elf_function *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

static void read_functions(struct elf_file *file)
{
    SCOPED(vector) VECTOR(Elf64_Shdr) sections = {0};
    SCOPED(vector) VECTOR(Elf64_Sym) symbols = {0};
    const Elf64_Ehdr *header = &file->header;
    if (!read_table(file, &sections, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return;
    const Elf64_Shdr *table = NULL;
    VECTOR_EACH (section, &sections)
        if (section->sh_type == SHT_SYMTAB || (section->sh_type == SHT_DYNSYM && !table))
            table = section;
    if (!table || table->sh_link >= sections.count ||
        !read_table(file, &symbols, table->sh_offset, table->sh_size))
        return;
    file->names_offset = sections.items[table->sh_link].sh_offset;
    VECTOR_EACH (symbol, &symbols)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size && symbol->st_shndx &&
            !vector_push(&file->functions,
                         (struct elf_function){symbol->st_value, symbol->st_size, symbol->st_name}))
            break;
    vector_sort(&file->functions, by_address);
}

/** Of two names for one function: "read" rather than "__read" or "read_nocancel". */
static bool is_plainer(const char *name, const char *other)
{
    size_t marks = strspn(name, "_"), other_marks = strspn(other, "_");
    return marks != other_marks ? marks < other_marks : strlen(name) < strlen(other);
}

bool elf_file_symbol(struct elf_file *file, uint64_t address, char *name, size_t size,
                     uint64_t *start)
{
    if (!file->has_read_functions)
        read_functions(file);
    file->has_read_functions = true;
    *name = '\0';
    size_t count = vector_count_up_to(&file->functions, address, address);
    for (size_t back = 1; back <= MIN(count, MAX_ALIASES); back++) {
        const struct elf_function *function = &file->functions.items[count - back];
        if (address - function->address >= function->size || (*name && function->address != *start))
            continue;
        char alias[size];
        memory_read_text(file->fd, file->names_offset + function->name, alias, size);
        if (*alias && (!*name || is_plainer(alias, name))) {
            snprintf(name, size, "%s", alias);
            *start = function->address;
        }
    }
    return *name;
}

static void read_unwind_index(struct elf_file *file)
{
    // The version and encodings that linkers write to .eh_frame_hdr, and the two words after them.
    static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
    uint32_t head[3];
    VECTOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_GNU_EH_FRAME &&
            memory_read(file->fd, segment->p_offset, head, sizeof(head)) &&
            memcmp(head, usual, sizeof(usual)) == 0 &&
            read_table(file, &file->unwind_index, segment->p_offset + sizeof(head),
                       head[2] * UINT64_C(8))) {
            file->unwind_base = segment->p_vaddr;
            return;
        }
}

uint64_t elf_file_function_start(struct elf_file *file, uint64_t address)
{
    if (!file->has_read_index)
        read_unwind_index(file);
    file->has_read_index = true;
    size_t count =
        vector_count_up_to(&file->unwind_index, start, (int64_t)(address - file->unwind_base));
    return count ? file->unwind_base + file->unwind_index.items[count - 1].start : 0;
}
