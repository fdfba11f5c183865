#include "process/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#include "base/proc.h"
#include "base/words.h"
#include "process/access.h"
#include "process/arch.h"
#include "process/memory.h"

#define MAX_LIBRARIES 16384

static struct error *still_starting(pid_t pid)
{
    return error_new(ERROR_BUSY, "process %d is still starting or loading libraries; try again",
                     pid);
}

static uint64_t auxiliary_value(const char *vector, size_t size, uint64_t type)
{
    for (Elf64_auxv_t entry; size >= sizeof(entry);
         vector += sizeof(entry), size -= sizeof(entry)) {
        memcpy(&entry, vector, sizeof(entry));
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}

static bool is_foreign_program(pid_t pid)
{
    SCOPED(fd) int program = proc_open(O_RDONLY, "/proc/%d/exe", pid);
    Elf64_Ehdr header;
    return memory_read(program, 0, &header, sizeof(header)) &&
           (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ARCH_MACHINE);
}

static struct error *find_loader(struct runtime *runtime)
{
    pid_t pid = runtime->pid;
    if (is_foreign_program(pid))
        return error_new(ERROR_UNSUPPORTED,
                         "process %d is a 32-bit program; gputap needs a 64-bit build of it", pid);
    size_t size = 0;
    SCOPED(memory) char *vector = proc_read(&size, "/proc/%d/auxv", pid);
    uint64_t base = auxiliary_value(vector, size, AT_BASE);
    // With no interpreter, the program is either static or the dynamic loader itself.
    const struct mapping *start =
        maps_at(&runtime->maps, base ? base : auxiliary_value(vector, size, AT_PHDR));
    if (!start)
        return still_starting(pid);
    module_open(runtime->memory, auxiliary_value(vector, size, AT_SYSINFO_EHDR), &runtime->vdso);

    struct module loader;
    if (module_open(runtime->memory, start->start, &loader)) {
        runtime->loader_data = module_symbol(&loader, "_rtld_global");
        runtime->debug_state = module_symbol(&loader, "_r_debug").address;
    }
    if (runtime->loader_data.address && runtime->debug_state)
        return vector_push(&runtime->locking_inodes, start->inode) ? NULL : error_no_memory();
    if (base)
        return error_new(ERROR_UNSUPPORTED,
                         "process %d uses %s, and gputap's probe needs glibc; run the job in an "
                         "image based on glibc, such as Debian or Ubuntu",
                         pid, strstr(start->path, "musl") ? "musl" : "an unknown C library");
    return error_new(ERROR_UNSUPPORTED,
                     "process %d is statically linked, so it cannot load gputap's probe; link it "
                     "with the shared glibc",
                     pid);
}

static struct error *note_library(struct runtime *runtime, const struct link_map *link)
{
    char path[PATH_MAX];
    memory_read_text(runtime->memory, (uint64_t)link->l_name, path, sizeof(path));
    const char *name = basename(path);
    bool is_libc = STARTS_WITH(name, "libc.so", "libc-2.");
    bool is_glibc = is_libc || STARTS_WITH(name, "libdl.so", "libpthread.so");
    // Only what comes before libc can stand in for its malloc.
    struct module module;
    if ((!is_glibc && runtime->libc.symbols) ||
        !module_open_dynamic(runtime->memory, link->l_addr, (uint64_t)link->l_ld, &module) ||
        (!is_glibc && !module_symbol(&module, "malloc").address))
        return NULL;

    const struct mapping *mapping = maps_at(&runtime->maps, (uint64_t)link->l_ld);
    if (!mapping)
        return still_starting(runtime->pid);
    if (is_libc && !runtime->libc.symbols)
        runtime->libc = module;
    return vector_push(&runtime->locking_inodes, mapping->inode) ? NULL : error_no_memory();
}

static struct error *find_libraries(struct runtime *runtime)
{
    struct r_debug debug;
    if (!memory_read(runtime->memory, runtime->debug_state, &debug, sizeof(debug)) ||
        !debug.r_map || debug.r_state != RT_CONSISTENT)
        return still_starting(runtime->pid);
    struct link_map link = {.l_next = debug.r_map};
    for (unsigned i = 0; link.l_next && i < MAX_LIBRARIES; i++) {
        if (!memory_read(runtime->memory, (uint64_t)link.l_next, &link, sizeof(link)))
            return still_starting(runtime->pid);
        struct error *error = note_library(runtime, &link);
        if (error)
            return error;
    }
    return NULL;
}

static struct error *find_functions(struct runtime *runtime)
{
    const struct module *libc = &runtime->libc;
    int64_t tls_offset = module_tls_offset(libc);
    if (!tls_offset)
        return still_starting(runtime->pid);
    runtime->dlopen = module_symbol(libc, "dlopen").address;
    if (!runtime->dlopen) // before glibc 2.34
        runtime->dlopen = module_symbol(libc, "__libc_dlopen_mode").address;
    runtime->syscall = module_symbol(libc, "syscall").address;
    runtime->swab = module_symbol(libc, "swab").address;
    runtime->fork = module_symbol(libc, "fork");
    runtime->poll = module_symbol(libc, "poll");
    runtime->sleep = module_symbol(libc, "clock_nanosleep");
    struct symbol error_number = module_symbol(libc, "errno");
    runtime->errno_offset = tls_offset + error_number.address;
    bool since_2_17 = module_symbol(libc, "secure_getenv").address;
    if (!since_2_17 || !runtime->dlopen || !runtime->syscall || !runtime->swab ||
        !error_number.size)
        return error_new(ERROR_UNSUPPORTED,
                         "process %d has a C library that gputap does not know; run the job with "
                         "glibc 2.17 or later",
                         runtime->pid);
    return NULL;
}

struct error *runtime_open(pid_t pid, int access, struct runtime **out)
{
    SCOPED(runtime) struct runtime *runtime = calloc(1, sizeof(*runtime));
    if (!runtime)
        return error_no_memory();
    runtime->pid = pid;
    runtime->memory = proc_open(access, "/proc/%d/mem", pid);
    if (runtime->memory < 0 || !maps_read(pid, &runtime->maps))
        return access_explain(pid, errno);
    SCOPED(error) struct error *error = NULL;
    if ((error = find_loader(runtime)) || (error = find_libraries(runtime)) ||
        (error = find_functions(runtime)))
        return memory_is_gone(runtime->memory) ? still_starting(pid) : TAKE(error);
    *out = TAKE(runtime);
    return NULL;
}

void runtime_close(struct runtime *runtime)
{
    if (!runtime)
        return;
    scoped_fd(&runtime->memory);
    maps_free(&runtime->maps);
    vector_free(&runtime->locking_inodes);
    free(runtime);
}

bool runtime_may_hold_lock(const struct runtime *runtime, const struct mapping *code)
{
    VECTOR_EACH (inode, &runtime->locking_inodes)
        if (*inode == code->inode)
            return true;
    return strcmp(code->path, "[vdso]") == 0; // allocators read the clock
}

bool runtime_loader_busy(const struct runtime *runtime)
{
    struct r_debug debug;
    unsigned char data[16384];
    size_t size = MIN(runtime->loader_data.size, sizeof(data));
    if (!memory_read(runtime->memory, runtime->debug_state, &debug, sizeof(debug)) ||
        debug.r_state != RT_CONSISTENT ||
        !memory_read(runtime->memory, runtime->loader_data.address, data, size))
        return true;
    // The loader's locks move between versions, but a held recursive mutex is unmistakable.
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= size; at += sizeof(uint64_t)) {
        pthread_mutex_t mutex;
        memcpy(&mutex, data + at, sizeof(mutex));
        if (mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE && mutex.__data.__lock > 0 &&
            mutex.__data.__lock <= 2 && mutex.__data.__count > 0 && mutex.__data.__count < 256 &&
            mutex.__data.__owner > 0)
            return true;
    }
    return false;
}
