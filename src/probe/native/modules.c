#include "probe/native/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/dictionary.h"
#include "probe/dynamic.h"
#include "probe/native/entries.h"
#include "probe/probe.h"
#include "probe/slots.h"

#define MAX_MODULES 4096
#define MAX_BUILD_ID_SIZE 32
#define MAX_FOLDER_SIZE 512
#define HASHED_HEAD_SIZE 512 // has the segments; hooks may run on a small signal stack

static struct module modules[MAX_MODULES];
static _Atomic size_t module_count, lasting_count = 1;
static _Atomic uint32_t generation;

// glibc's struct dl_find_object, from 2.35. It knows a library from before its constructors run.
struct found_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *library;
    uintptr_t unwind_index;
    uint64_t reserved[8];
};
static int (*find_object)(uintptr_t address, struct found_object *out);

static struct module module_of(const struct dl_phdr_info *library)
{
    struct module module = {.name = library->dlpi_name};
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            module.unwind_index = start;
        if (segment->p_type == PT_LOAD)
            module.start = module.start ?: start - segment->p_offset;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            module.code_start = module.code_start ?: start;
            module.code_end = start + segment->p_memsz;
        }
    }
    return module;
}

void modules_prepare(void)
{
    static bool has_looked;
    if (!has_looked && !(find_object = dlsym(RTLD_DEFAULT, "_dl_find_object")))
        dlerror();
    has_looked = true;
}

/** Reads through the kernel, since the library may be gone. */
static uint64_t hash_head(const struct module *module)
{
    char head[HASHED_HEAD_SIZE];
    bool is_there = peek_copy(head, module->start, sizeof(head));
    return entries_mix(is_there ? slots_hash_text(head, sizeof(head)) : 0, module->unwind_index);
}

// Where glibc can find the others itself, the list ends with the lasting ones.
static int add_module(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    size_t *count = context;
    struct module module = module_of(library);
    struct dynamic dynamic = dynamic_of(library);
    bool is_loader = dynamic_is_loader(&dynamic);
    if (is_loader)
        lasting_count = *count + 1;
    if (!find_object)
        module.head_hash = hash_head(&module);
    modules[*count] = module;
    return ++*count == MAX_MODULES || (is_loader && find_object);
}

// The outer walk is there for its lock.
static int refresh_if_changed(struct dl_phdr_info *first, size_t size, void *unused)
{
    (void)size, (void)unused;
    static uint64_t loads;
    if (loads == first->dlpi_adds && generation == (uint32_t)first->dlpi_subs)
        return 1;
    size_t count = 0;
    dl_iterate_phdr(add_module, &count);
    module_count = count;
    loads = first->dlpi_adds;
    generation = first->dlpi_subs;
    return 1;
}

void modules_refresh(void)
{
    dl_iterate_phdr(refresh_if_changed, NULL);
}

struct held {
    void (*run)(void *context);
    void *context;
};

static int run_held(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)first, (void)size;
    const struct held *held = context;
    held->run(held->context);
    return 1;
}

bool modules_hold(void (*run)(void *context), void *context)
{
    if (!probe_try_block_fork())
        return false;
    dl_iterate_phdr(run_held, &(struct held){run, context});
    probe_allow_fork();
    return true;
}

uint32_t modules_generation(void)
{
    return generation;
}

static bool has_code_at(const struct module *module, uintptr_t pc)
{
    return pc >= module->code_start && pc < module->code_end;
}

// The list may be out of date, or be rewritten meanwhile, except for the lasting libraries.
bool modules_find(uintptr_t pc, bool may_go, struct module *out)
{
    for (size_t i = 0, count = find_object || may_go ? lasting_count : module_count; i < count;
         i++) {
        *out = modules[i];
        if (has_code_at(out, pc) && (i < lasting_count || out->head_hash == hash_head(out)))
            return true;
    }
    struct found_object found;
    if (may_go || !find_object || find_object(pc, &found) != 0)
        return false;
    *out = (struct module){
        .start = found.start, .unwind_index = found.unwind_index, .name = found.library->l_name};
    return true;
}

static uint32_t define_build_id_in(uintptr_t at, uintptr_t end)
{
    struct readable known = {0};
    while (at < end && !(at % 4) && peek_can_read(&known, at, sizeof(Elf64_Nhdr))) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
        at += sizeof(*note) + ((note->n_namesz + 3) & ~3U);
        size_t size = note->n_descsz < MAX_BUILD_ID_SIZE ? note->n_descsz : MAX_BUILD_ID_SIZE;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof("GNU") &&
            peek_can_read(&known, at, size)) {
            char text[2 * MAX_BUILD_ID_SIZE + 1] = "";
            for (size_t i = 0; i < 2 * size; i++)
                text[i] = "0123456789abcdef"[((const uint8_t *)at)[i / 2] >> (i % 2 ? 0 : 4) & 15];
            return dictionary_text(text);
        }
        at += (note->n_descsz + 3) & ~3U;
    }
    return 0;
}

static uint32_t define_build_id(const struct module *module)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->start + header->e_phoff);
    if (!peek_can_read(&(struct readable){0}, (uintptr_t)segments,
                       header->e_phnum * sizeof(*segments)))
        return 0;
    uintptr_t base = module->start;
    for (int i = header->e_phnum; i-- > 0;)
        if (segments[i].p_type == PT_LOAD)
            base = module->start - (segments[i].p_vaddr - segments[i].p_offset);
    uint32_t id = 0;
    for (int i = 0; i < header->e_phnum && !id; i++)
        if (segments[i].p_type == PT_NOTE)
            id = define_build_id_in(base + segments[i].p_vaddr,
                                    base + segments[i].p_vaddr + segments[i].p_memsz);
    return id;
}

/** The loader has no name for the program, and keeps a relative one as it was given. */
static uint32_t define_path(const char *name)
{
    struct readable known = {0};
    size_t length = 0;
    while (length < PATH_MAX && peek_can_read(&known, (uintptr_t)name + length, 1) && name[length])
        length++;
    char start[MAX_FOLDER_SIZE];
    int saved_errno = errno;
    long start_length = !length ? readlink("/proc/self/exe", start, sizeof(start))
                        : name[0] != '/' && memchr(name, '/', length)
                            ? syscall(SYS_getcwd, start, sizeof(start))
                            : 0;
    errno = saved_errno;
    if (start_length < 0)
        start_length = 0;
    if (length && start_length)
        start[start_length - 1] = '/';
    char *path;
    uint32_t id = entries_add(start_length + length, (void **)&path);
    if (id)
        memcpy(mempcpy(path, start, start_length), name, length);
    return id;
}

uint32_t module_define(const struct module *module)
{
    struct wire_module *entry;
    const char *head = (const char *)module->start;
    if (!peek_can_read(&(struct readable){0}, module->start, sizeof(entry->head)) ||
        memcmp(head, ELFMAG, SELFMAG) != 0)
        return 0;
    uint64_t hash = entries_mix(slots_hash_text(head, sizeof(entry->head)), module->start);
    uint32_t id = entries_find(hash);
    if (id || !(id = entries_add(sizeof(*entry), (void **)&entry)))
        return id;
    entry->path = define_path(module->name);
    entry->base_low = module->start;
    entry->base_high = module->start >> 32;
    entry->build_id = define_build_id(module);
    memcpy(entry->head, head, sizeof(entry->head));
    entries_note(hash, id);
    return id;
}
