#include "process/python/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/proc.h"
#include "process/access.h"
#include "process/maps.h"
#include "process/memory.h"
#include "process/module.h"

uint64_t python_word(const struct python_runtime *python, uint64_t object, size_t offset)
{
    uint64_t word;
    return object && memory_read(python->memory, object + offset, &word, sizeof(word)) ? word : 0;
}

static const struct mapping *find_program(pid_t pid, const struct maps *maps)
{
    char path[PATH_MAX];
    if (proc_link(path, sizeof(path), "/proc/%d/exe", pid))
        VECTOR_EACH (mapping, &maps->mappings)
            if (strcmp(mapping->path, path) == 0)
                return mapping;
    return NULL;
}

/** In the loader's order: the program's own symbol, or its copy of one, hides the library's. */
struct scope {
    struct module modules[2];
    size_t count;
};

static void scope_add(struct scope *scope, int memory, const struct mapping *mapping)
{
    if (mapping && module_open(memory, mapping->start, &scope->modules[scope->count]))
        scope->count++;
}

static uint64_t scope_find(const struct scope *scope, const char *name)
{
    uint64_t address = 0;
    for (size_t i = 0; i < scope->count && !address; i++)
        address = module_symbol(&scope->modules[i], name).address;
    return address;
}

static struct error *choose_layout(struct python_runtime *python, const struct scope *scope)
{
    int minor = python_minor_of(&scope->modules[0]);
    if (!module_symbol(&scope->modules[0], "Py_IsInitialized").address)
        minor = python_minor_of(&scope->modules[scope->count - 1]);
    python->layout = python_layout_of(minor);
    if (minor < PYTHON_OLDEST_MINOR)
        return error_new(ERROR_UNSUPPORTED,
                         "process %d runs a Python older than 3.%d, whose stacks cannot be read; "
                         "upgrade it",
                         python->pid, PYTHON_OLDEST_MINOR);
    if (!python->layout)
        return error_new(ERROR_UNSUPPORTED,
                         "process %d runs Python 3.%d, which is newer than this gputap; "
                         "upgrade gputap",
                         python->pid, minor);
    if (scope_find(scope, "_Py_DecRefShared"))
        return error_new(ERROR_UNSUPPORTED,
                         "process %d runs a free-threaded Python, whose stacks cannot be read; "
                         "use the build with the GIL",
                         python->pid);
    python->state = python_state_layout_of(minor);
    python->roots = python->state->roots;
    return NULL;
}

static bool read_roots(struct python_runtime *python)
{
    char table[128];
    if (!memory_read(python->memory, python->address, table, sizeof(table)) ||
        memcmp(table, PYTHON_OFFSETS_COOKIE, strlen(PYTHON_OFFSETS_COOKIE)) != 0)
        return false;
    struct python_roots *roots = &python->roots;
    uint16_t *fields[] = {&roots->interpreters, &roots->next, &roots->threads, &roots->sys,
                          &roots->gil};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = COPIED(uint64_t, table, *fields[i]);
    return true;
}

/** False for builds whose objects have a longer head, such as those that trace references. */
static bool has_usual_objects(const struct python_runtime *python)
{
    char name[8];
    memory_read_text(python->memory, python_word(python, python->code_type, PYTHON_TYPE_NAME), name,
                     sizeof(name));
    return strcmp(name, "code") == 0;
}

struct error *python_runtime_find(pid_t pid, struct python_runtime *out)
{
    SCOPED(fd) int memory = proc_open(O_RDONLY, "/proc/%d/mem", pid);
    SCOPED(maps) struct maps maps = {0};
    if (memory < 0 || !maps_read(pid, &maps))
        return access_explain(pid, errno);

    struct scope scope = {0};
    scope_add(&scope, memory, find_program(pid, &maps));
    scope_add(&scope, memory, maps_python(&maps));
    if (!scope_find(&scope, "Py_IsInitialized"))
        return error_new(ERROR_NOT_FOUND, "process %d does not run Python", pid);

    struct python_runtime python = {.pid = pid,
                                    .memory = memory,
                                    .address = scope_find(&scope, "_PyRuntime"),
                                    .code_type = scope_find(&scope, "PyCode_Type"),
                                    .none = scope_find(&scope, "_Py_NoneStruct")};
    struct error *error = choose_layout(&python, &scope);
    if (error)
        return error;
    if (!python.address || !has_usual_objects(&python) ||
        (python.layout->minor >= PYTHON_FIRST_WITH_OFFSETS && !read_roots(&python)))
        return error_new(ERROR_UNSUPPORTED,
                         "process %d runs an unusual build of Python 3.%d, whose stacks cannot be "
                         "read; use a standard build",
                         pid, python.layout->minor);
    python.memory = take_fd(&memory);
    *out = python;
    return NULL;
}

int python_minor_of(const struct module *python)
{
    unsigned long version;
    if (memory_read(python->memory, module_symbol(python, "Py_Version").address, &version,
                    sizeof(version)))
        return version >> 16 & 0xff;
    // That symbol came with 3.11, and each of these with the version before.
    if (module_symbol(python, "PyIter_Send").address)
        return 10;
    return module_symbol(python, "PyFrame_GetCode").address ? 9 : 0;
}
