#include "probe/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "probe/probe.h"

struct search {
    const char *prefix;
    char *path;
    size_t size;
};

static int match_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    const struct search *search = context;
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    if (strncmp(name, search->prefix, strlen(search->prefix)) != 0)
        return 0;
    snprintf(search->path, search->size, "%s", library->dlpi_name);
    return 1;
}

bool library_path(const char *prefix, char *path, size_t size)
{
    probe_block_fork();
    bool found = dl_iterate_phdr(match_library, &(struct search){prefix, path, size});
    probe_allow_fork();
    return found;
}

void *library_find(const char *prefix)
{
    char path[PATH_MAX];
    // dlopen waits for the loader's lock, so the library's constructors have run when it returns.
    return library_path(prefix, path, sizeof(path)) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void *library_keep(const char *path, const void *dynamic)
{
    void *handle = dlopen(path[0] ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *loaded;
    bool is_same =
        handle && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&loaded) == 0 && loaded->l_ld == dynamic;
    return is_same ? handle : NULL;
}

const char *library_resolve(void *library, const struct library_symbol *symbols, size_t count)
{
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].slot, &address, sizeof(address));
        if (!address && !missing)
            missing = symbols[i].name;
    }
    return missing;
}
