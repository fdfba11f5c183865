#include "probe/native/bindings.h"

#include <string.h>
#include <sys/auxv.h>

#include "probe/dynamic.h"
#include "probe/slots.h"

#define NAME_SLOTS 1024
#define MAX_SETS 4
#define MAX_WATCHED 4096

static struct interposed_set *sets[MAX_SETS];
static struct interposed *by_name[NAME_SLOTS];

// Imports that the loader may yet bind, or may have been binding just as they were written.
static struct watched {
    void **slot;
    const struct interposed *function;
} watched[MAX_WATCHED];
static size_t watched_count;

#define EACH_FUNCTION(function)                                                                    \
    for (struct interposed_set **set_ = sets; set_ < sets + MAX_SETS; set_++)                      \
        for (struct interposed *function = *set_ ? (*set_)->functions : NULL;                      \
             function && function < (*set_)->functions + (*set_)->count; function++)

static struct interposed **name_slot(const char *name)
{
    // C++ names can be very long, and none that is wanted is.
    size_t slot = slots_hash_text(name, strnlen(name, 48)) % NAME_SLOTS;
    while (by_name[slot] && strcmp(by_name[slot]->name, name) != 0)
        slot = (slot + 1) % NAME_SLOTS;
    return &by_name[slot];
}

void bindings_choose(struct interposed_set *set, bool is_wanted)
{
    for (size_t i = 0; i < MAX_SETS; i++) {
        if (sets[i] == (is_wanted ? NULL : set)) {
            sets[i] = is_wanted ? set : NULL;
            break;
        }
    }
    memset((void *)by_name, 0, sizeof(by_name));
    EACH_FUNCTION(function)
    *name_slot(function->name) = function;
}

struct pass {
    size_t known, index;
    size_t kept;         // of the watched imports
    bool is_past_loader; // the libraries before it were loaded at the start
    bool has_failed;
    const struct interposed_set *restored;
    struct dynamic library;
    const struct dl_phdr_info *loaded;
};

/** False if the library is to be passed over. */
static bool enter_library(struct pass *pass, const struct dl_phdr_info *library)
{
    pass->loaded = library;
    pass->library = dynamic_of(library);
    bool is_loader = dynamic_is_loader(&pass->library);
    pass->is_past_loader |= is_loader;
    return pass->index++ >= pass->known && !is_loader &&
           !dynamic_holds(library, (const void *)sets) &&
           !dynamic_holds(library, (const void *)getauxval(AT_SYSINFO_EHDR));
}

static bool is_part_of_glibc(const char *path)
{
    const char *name = basename(path);
    return strcmp(name, "libc.so.6") == 0 || strcmp(name, "libpthread.so.0") == 0 ||
           strcmp(name, "libdl.so.2") == 0;
}

static int find_in_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (!enter_library(pass, library))
        return 0;
    bool is_glibcs = is_part_of_glibc(library->dlpi_name);
    EACH_FUNCTION(function)
    {
        const Elf64_Sym *symbol = dynamic_find(&pass->library, function->name);
        if (!symbol)
            continue;
        if (function->is_defined) {
            function->has_rival |= !is_glibcs || !function->is_glibcs;
            continue;
        }
        function->is_defined = true;
        function->is_glibcs = is_glibcs;
        function->unloadable =
            is_glibcs || !pass->is_past_loader ? NULL : basename(library->dlpi_name);
        function->is_plain = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
        if (function->is_plain)
            function->original = (void *)(pass->library.base + symbol->st_value);
    }
    return 0;
}

// An original is never cleared: a replacement may be running.
void bindings_find_originals(size_t known)
{
    if (!known) {
        EACH_FUNCTION(function)
        function->is_defined = function->is_plain = function->has_rival = false;
    }
    dl_iterate_phdr(find_in_library, &(struct pass){.known = known});
}

/** Otherwise only the loader's own binding of a call keeps the definition from being unloaded. */
static bool outlasts_caller(const struct interposed *function, const struct pass *caller)
{
    return !function->unloadable || dynamic_holds(caller->loaded, function->original) ||
           dynamic_links_to(&caller->library, function->unloadable);
}

static bool redirect_import(void *context, const struct dynamic_import *import)
{
    struct pass *pass = context;
    const struct interposed *function = *name_slot(import->name);
    if (!function || !function->is_plain)
        return true;
    const void *value = *import->slot;
    bool is_due = value == function->original;
    if (!is_due && import->is_call && !import->is_read_only && dynamic_holds(pass->loaded, value)) {
        // Unbound. A library that came by dlopen may look in a scope of its own first.
        is_due = outlasts_caller(function, pass) &&
                 (!function->has_rival || !pass->is_past_loader) &&
                 (!function->version ||
                  strcmp(dynamic_import_version(&pass->library, import), function->version) == 0);
        if (watched_count < MAX_WATCHED)
            watched[watched_count++] = (struct watched){import->slot, function};
    }
    if (is_due && !dynamic_write(import->slot, import->is_read_only, function->replacement))
        pass->has_failed = true;
    return true;
}

static bool restore_import(void *context, const struct dynamic_import *import)
{
    const struct interposed_set *set = ((const struct pass *)context)->restored;
    const struct interposed *function = *name_slot(import->name);
    if (function >= set->functions && function < set->functions + set->count &&
        *import->slot == function->replacement)
        dynamic_write(import->slot, import->is_read_only, function->original);
    return true;
}

static int visit_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (enter_library(pass, library))
        dynamic_each_import(&pass->library, pass->restored ? restore_import : redirect_import,
                            pass);
    return 0;
}

/** Those of the known libraries come to the front. The others' may have been unloaded. */
static int keep_watched(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (pass->index++ >= pass->known)
        return 1;
    for (size_t i = pass->kept; i < watched_count; i++) {
        struct watched import = watched[i];
        if (dynamic_holds(library, (const void *)import.slot)) {
            watched[i] = watched[pass->kept];
            watched[pass->kept++] = import;
        }
    }
    return 0;
}

bool bindings_redirect(size_t known)
{
    struct pass pass = {.known = known};
    dl_iterate_phdr(keep_watched, &pass);
    watched_count = pass.kept;
    pass = (struct pass){.known = known};
    dl_iterate_phdr(visit_library, &pass);
    return !pass.has_failed;
}

void bindings_catch_up(void)
{
    for (const struct watched *import = watched; import < watched + watched_count; import++)
        if (*import->slot == import->function->original)
            dynamic_write(import->slot, false, import->function->replacement);
}

void bindings_restore(const struct interposed_set *set)
{
    dl_iterate_phdr(visit_library, &(struct pass){.restored = set});
}
