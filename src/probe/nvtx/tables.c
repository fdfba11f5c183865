// NVTX 3 is a header, whose table has no dynamic symbol and often none at all. It is known by its
// contents instead: among them is its own address, which no other data holds by chance.
#include "probe/nvtx/tables.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "probe/dynamic.h"
#include "probe/library.h"
#include "probe/probe.h"

#define MAX_SEGMENTS 4
#define CHUNK_SIZE 65536

/** One loaded object, by its place in the loader's list. */
struct object {
    size_t index, passed;
    unsigned long long loads; // of the whole process so far
    char path[PATH_MAX];
    const void *dynamic;
    size_t segment_count;
    struct {
        uintptr_t start, end;
    } segments[MAX_SEGMENTS]; // of initialised data that stays writable
};

static int describe_object(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct object *object = context;
    if (object->passed++ < object->index)
        return 0;
    object->loads = library->dlpi_adds;
    object->dynamic = dynamic_of(library).entries;
    snprintf(object->path, sizeof(object->path), "%s", library->dlpi_name);
    const Elf64_Phdr *first = library->dlpi_phdr, *last = first + library->dlpi_phnum;
    for (const Elf64_Phdr *data = first; data < last; data++) {
        if (data->p_type != PT_LOAD || !(data->p_flags & PF_W) ||
            object->segment_count == MAX_SEGMENTS)
            continue;
        uintptr_t start = data->p_vaddr, end = start + data->p_filesz;
        for (const Elf64_Phdr *fixed = first; fixed < last; fixed++)
            if (fixed->p_type == PT_GNU_RELRO && fixed->p_vaddr == start)
                start += fixed->p_memsz;
        object->segments[object->segment_count].start = (library->dlpi_addr + start) & -8UL;
        object->segments[object->segment_count++].end = library->dlpi_addr + end;
    }
    return 1;
}

static bool find_object(size_t index, struct object *object)
{
    object->index = index;
    object->passed = object->segment_count = 0;
    probe_block_fork();
    bool found = dl_iterate_phdr(describe_object, object);
    probe_allow_fork();
    return found;
}

/** Their ranges are not the user's, and their names were registered before we came. */
static bool is_vendors(const char *path)
{
    static const char *const prefixes[] = {
        "libnccl",     "libcublas",    "libcudnn",  "libcusparse", "libcufft",
        "libcusolver", "libcurand",    "libcufile", "libcupti",    "libcuda.so",
        "libnvshmem",  "libnvJitLink", "libnvrtc",
    };
    for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
        if (strncmp(basename(path), prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static bool is_table(const struct nvtx_globals *copy, uintptr_t address)
{
    return (uintptr_t)copy->core_slots[1] == address + offsetof(struct nvtx_globals, slots) &&
           !copy->core_slots[0] && copy->callbacks.size == sizeof(copy->callbacks) &&
           copy->version_info_size == NVTX_VERSION_INFO_SIZE &&
           copy->version == NVTX_HEADER_VERSION;
}

/** Reading through the kernel cannot fault, whatever the job unmaps or protects meanwhile. */
static uintptr_t next_table(int memory, uintptr_t start, uintptr_t end)
{
    static _Alignas(8) char chunk[CHUNK_SIZE];
    const ssize_t needed = sizeof(struct nvtx_globals);
    while (start + needed <= end) {
        ssize_t size =
            pread(memory, chunk, end - start < CHUNK_SIZE ? end - start : CHUNK_SIZE, start);
        if (size < needed)
            return 0;
        for (const char *at = chunk; at + needed <= chunk + size; at += 8, start += 8)
            if (is_table((const struct nvtx_globals *)at, start))
                return start;
    }
    return 0;
}

static void search_object(int memory, const struct object *object,
                          void (*found)(const struct nvtx_callbacks *, const char *))
{
    for (size_t i = 0; i < object->segment_count; i++) {
        uintptr_t at = object->segments[i].start, end = object->segments[i].end;
        for (; (at = next_table(memory, at, end)); at += sizeof(struct nvtx_globals))
            if (library_keep(object->path, object->dynamic) && next_table(memory, at, end) == at)
                found(&((const struct nvtx_globals *)at)->callbacks, object->path);
    }
}

bool tables_search(bool afresh, void (*found)(const struct nvtx_callbacks *table, const char *path))
{
    static unsigned long long searched_loads;
    struct object object;
    if (!find_object(0, &object) || (!afresh && object.loads == searched_loads))
        return true;
    searched_loads = object.loads;
    // This waits for the loader's lock, so all that was counted is relocated when it returns.
    dlopen(NULL, RTLD_LAZY);
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    for (size_t index = 0; find_object(index, &object); index++)
        if (!is_vendors(object.path))
            search_object(memory, &object, found);
    close(memory);
    return true;
}
