#include "diagnose/flight/live_search.h"

#include <elf.h>
#include <string.h>

#include "base/words.h"
#include "diagnose/flight/live_recorder.h"
#include "process/memory.h"

#define MAX_RECORDERS 16
#define MAX_SEGMENTS 64
#define MAX_VARIABLES_SIZE (UINT64_C(256) << 20)
#define CHUNK_WORDS 8192

static const char *const libraries[] = {"libtorch_cpu.so", "libtorch_cuda.so", "libtorch_hip.so",
                                        "libtorch_xpu.so"};

struct search {
    int memory;
    const struct maps *maps;
    struct map followed;
    address_list *found;
};

/** Whether malloc can have returned it. Reading a device's or a file's pages could have effects. */
static bool is_on_heap(const struct search *search, uint64_t address)
{
    const struct mapping *mapping =
        address && address % sizeof(address) == 0 ? maps_at(search->maps, address) : NULL;
    return mapping && mapping->readable && !mapping->inode &&
           (!*mapping->path || strcmp(mapping->path, "[heap]") == 0 ||
            starts_with(mapping->path, "[anon:"));
}

static bool take_recorder(struct search *search, uint64_t address)
{
    VECTOR_EACH (known, search->found)
        if (*known == address)
            return true;
    return search->found->count < MAX_RECORDERS && is_on_heap(search, address) &&
           live_recorder_is_at(search->memory, address) && vector_push(search->found, address);
}

static bool take_listed(struct search *search, uint64_t address,
                        struct torch_recorder_listing *listing)
{
    // Backends' names are short, so that they lie inside their strings.
    return is_on_heap(search, address) &&
           memory_read(search->memory, address, listing, sizeof(*listing)) &&
           listing->backend.data ==
               address + offsetof(struct torch_recorder_listing, backend.local) &&
           take_recorder(search, listing->recorder);
}

static void follow(struct search *search, uint64_t address)
{
    if (!is_on_heap(search, address) || map_find(&search->followed, address) ||
        !map_put(&search->followed, address, 0) || take_recorder(search, address))
        return;
    struct torch_recorder_listing listing;
    for (int i = 0; i < MAX_RECORDERS && take_listed(search, address, &listing); i++)
        address = listing.next;
}

static void search_variables(struct search *search, uint64_t start, uint64_t size)
{
    uint64_t words[CHUNK_WORDS];
    for (uint64_t done = 0; done < size; done += sizeof(words)) {
        size_t count = MIN(size - done, sizeof(words)) / sizeof(*words);
        if (!memory_read(search->memory, start + done, words, count * sizeof(*words)))
            return;
        for (size_t i = 0; i < count; i++)
            if (words[i] && words[i] - start >= size)
                follow(search, words[i]);
    }
}

/** Looks through the variables that start as zeros. */
static void search_library(struct search *search, uint64_t header)
{
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!memory_read(search->memory, header, &file, sizeof(file)) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_phnum > MAX_SEGMENTS ||
        !memory_read(search->memory, header + file.e_phoff, segments,
                     file.e_phnum * sizeof(*segments)))
        return;
    for (const Elf64_Phdr *segment = segments; segment < segments + file.e_phnum; segment++) {
        uint64_t start = roundup(segment->p_vaddr + segment->p_filesz, sizeof(uint64_t));
        uint64_t size = segment->p_vaddr + segment->p_memsz - start;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && size <= MAX_VARIABLES_SIZE)
            search_variables(search, header + start, size);
    }
}

void live_recorders_find(int memory, const struct maps *maps, address_list *out)
{
    struct search search = {.memory = memory, .maps = maps, .found = out};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        const struct mapping *library = maps_named(maps, libraries[i]);
        if (library && !library->offset)
            search_library(&search, library->start);
    }
    map_free(&search.followed);
}
