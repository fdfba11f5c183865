#include "record/decode/native_modules.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "base/map.h"
#include "base/proc.h"
#include "base/words.h"
#include "process/stacks/binaries.h"
#include "process/stacks/mapped_file.h"
#include "wire/native.h"

#define MAX_MODULES 8192
#define MAX_OPEN_FILES 400

struct module {
    const char *path, *build_id;
    uint64_t first_address; // in the file, of where it is loaded from
    struct binary *binary;  // may be NULL
    bool is_interpreter;
};

struct native_modules {
    struct feed *feed;
    VECTOR(struct module) all;
    struct map indexes; // by id
    size_t open_files;
};

// Ranks have the same libraries, and the symbols of torch's take 100 MB.
static struct binaries *shared_binaries;
static size_t sharers;
static pthread_mutex_t sharing_lock = PTHREAD_MUTEX_INITIALIZER;

struct native_modules *native_modules_create(struct feed *feed)
{
    SCOPED(memory) struct native_modules *modules = calloc(1, sizeof(*modules));
    if (!modules)
        return NULL;
    modules->feed = feed;
    pthread_mutex_lock(&sharing_lock);
    bool has_binaries = (shared_binaries = shared_binaries ?: binaries_new());
    sharers += has_binaries;
    pthread_mutex_unlock(&sharing_lock);
    return has_binaries ? TAKE(modules) : NULL;
}

void native_modules_destroy(struct native_modules *modules)
{
    if (!modules)
        return;
    VECTOR_EACH (module, &modules->all)
        binary_release(module->binary);
    pthread_mutex_lock(&sharing_lock);
    if (!--sharers)
        binaries_free(TAKE(shared_binaries));
    else if (modules->open_files)
        binaries_sweep(shared_binaries, 0);
    pthread_mutex_unlock(&sharing_lock);
    vector_free(&modules->all);
    map_free(&modules->indexes);
    free(modules);
}

static uint64_t first_address(const struct wire_module *entry)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    memcpy(&header, entry->head, sizeof(header));
    for (uint64_t at = header.e_phoff; at <= sizeof(entry->head) - sizeof(segment);
         at += sizeof(segment)) {
        memcpy(&segment, entry->head + at, sizeof(segment));
        if (segment.p_type == PT_LOAD)
            return segment.p_vaddr - segment.p_offset;
    }
    return 0;
}

/** Finds even a file that has been deleted or replaced, while the process has it. */
static int open_mapped(pid_t pid, const struct wire_module *entry)
{
    SCOPED(maps) struct maps maps = {0};
    SCOPED(fd) int memory = proc_open(O_RDONLY, "/proc/%d/mem", pid);
    const struct mapping *mapping =
        maps_read(pid, &maps) ? maps_at(&maps, map_pair(entry->base_high, entry->base_low)) : NULL;
    return mapping ? mapped_file_open(pid, memory, &maps, mapping) : -1;
}

static int keep_if_alike(int opened, const struct wire_module *entry)
{
    SCOPED(fd) int file = opened;
    return file_starts_with(file, entry->head, sizeof(entry->head)) ? take_fd(&file) : -1;
}

static struct binary *find_binary(struct feed *feed, const struct wire_module *entry,
                                  const char *path)
{
    int file = keep_if_alike(open_mapped(feed_pid(feed), entry), entry);
    if (file < 0) // it has been unloaded, or the process has ended
        file = keep_if_alike(file_rights_open(feed_rights(feed), path), entry);
    return file < 0 ? NULL : binaries_adopt(shared_binaries, file);
}

static struct module read_module(struct native_modules *modules, uint32_t id)
{
    size_t size;
    const struct wire_module *entry = (const void *)feed_entry(modules->feed, id, &size);
    if (!entry || size < sizeof(*entry))
        return (struct module){.path = GENERATED_FILE};
    struct module module = {
        .path = feed_text(modules->feed, entry->path),
        .build_id = feed_entry(modules->feed, entry->build_id, &size),
        .first_address = first_address(entry),
    };
    module.is_interpreter = STARTS_WITH(basename(module.path), "python", "libpython3");
    if (modules->open_files < MAX_OPEN_FILES)
        module.binary = find_binary(modules->feed, entry, module.path);
    modules->open_files += module.binary != NULL;
    return module;
}

struct thread_frame native_modules_describe(struct native_modules *modules, uint32_t id,
                                            uint32_t offset)
{
    if (!map_find(&modules->indexes, id) &&
        !(modules->all.count < MAX_MODULES &&
          vector_push(&modules->all, read_module(modules, id)) &&
          map_put(&modules->indexes, id, modules->all.count - 1)))
        return (struct thread_frame){.file = GENERATED_FILE};
    const struct module *module = &modules->all.items[*map_find(&modules->indexes, id)];
    uint64_t address = module->first_address + offset;
    struct function function = module->binary ? binary_function(module->binary, address)
                                              : (struct function){.start = address};
    return (struct thread_frame){.name = function.name,
                                 .file = module->path,
                                 .build_id = module->build_id,
                                 .offset = function.start,
                                 .is_interpreter = module->is_interpreter};
}
