#include "probe/imports.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "probe/dynamic.h"
#include "probe/library.h"
#include "probe/probe.h"

#define CAPACITY(array) (sizeof(array) / sizeof(*(array)))

struct client {
    char path[PATH_MAX];
    struct dynamic dynamic;
};

struct search {
    const struct import_patches *patches;
    const char *provider, *name; // one of them is set
    struct client *found;
};

static bool is_wanted(const struct search *search, const char *path)
{
    return search->provider ? dynamic_links_to(&search->found->dynamic, search->provider)
                            : strncmp(basename(path), search->name, strlen(search->name)) == 0;
}

static int match_client(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    const struct search *search = context;
    struct client *client = search->found;
    client->dynamic = dynamic_of(library);
    for (size_t i = 0; i < search->patches->library_count; i++)
        if (search->patches->libraries[i].dynamic == client->dynamic.entries)
            return 0;
    if (!client->dynamic.entries || !is_wanted(search, library->dlpi_name))
        return 0;
    snprintf(client->path, sizeof(client->path), "%s", library->dlpi_name);
    return 1;
}

static bool write_slot(const struct import_slot *slot, void *value)
{
    probe_block_fork();
    bool is_written = dynamic_write(slot->address, slot->read_only, value);
    probe_allow_fork();
    return is_written;
}

struct request {
    struct import_patches *patches;
    const struct import_redirect *redirects;
    size_t count;
};

static bool redirect_import(void *context, const struct dynamic_import *import)
{
    const struct request *request = context;
    struct import_patches *patches = request->patches;
    for (size_t i = 0; i < request->count; i++) {
        const struct import_redirect *redirect = &request->redirects[i];
        if (strcmp(import->name, redirect->name) != 0 ||
            (patches->admits && !patches->admits(redirect, import->slot)))
            continue;
        struct import_slot slot = {import->slot, *import->slot, redirect->replacement,
                                   import->is_read_only};
        if (patches->slot_count == CAPACITY(patches->slots) || !write_slot(&slot, slot.replacement))
            return false;
        patches->slots[patches->slot_count++] = slot;
    }
    return true;
}

static bool redirect_all(struct import_patches *patches, const char *provider, const char *name,
                         const struct import_redirect *redirects, size_t count)
{
    for (;;) {
        struct client client;
        probe_block_fork();
        bool found =
            dl_iterate_phdr(match_client, &(struct search){patches, provider, name, &client});
        probe_allow_fork();
        if (!found)
            return true;
        if (patches->library_count == CAPACITY(patches->libraries))
            return false;
        void *handle = library_keep(client.path, client.dynamic.entries);
        if (!handle)
            return false;
        patches->libraries[patches->library_count++] =
            (struct import_library){client.dynamic.entries, handle};
        if (!dynamic_each_import(&client.dynamic, redirect_import,
                                 &(struct request){patches, redirects, count}))
            return false;
    }
}

bool imports_redirect(struct import_patches *patches, const char *provider,
                      const struct import_redirect *redirects, size_t count)
{
    return redirect_all(patches, provider, NULL, redirects, count);
}

bool imports_redirect_in(struct import_patches *patches, const char *name,
                         const struct import_redirect *redirects, size_t count)
{
    return redirect_all(patches, NULL, name, redirects, count);
}

void imports_spare(struct import_patches *patches, const char *prefix)
{
    void *handle = library_find(prefix);
    struct link_map *loaded;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&loaded) != 0)
        return;
    for (size_t i = 0; i < patches->library_count; i++)
        if (patches->libraries[i].dynamic == loaded->l_ld)
            return;
    if (patches->library_count < CAPACITY(patches->libraries))
        patches->libraries[patches->library_count++] =
            (struct import_library){loaded->l_ld, handle};
}

void imports_restore(struct import_patches *patches)
{
    while (patches->slot_count) {
        const struct import_slot *slot = &patches->slots[--patches->slot_count];
        if (*slot->address == slot->replacement)
            write_slot(slot, slot->original);
    }
    // The handles stay open: closing the last one would run the library's destructors here.
    patches->library_count = 0;
}
