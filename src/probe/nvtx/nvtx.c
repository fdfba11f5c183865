// The `nvtx` source: filling the slots that NVTX leaves empty when it finds no tool.
#include "probe/nvtx/nvtx.h"

#include <stdlib.h>
#include <string.h>

#include "probe/imports.h"
#include "probe/library.h"
#include "probe/nvtx/callbacks.h"
#include "probe/nvtx/events.h"
#include "probe/nvtx/handles.h"
#include "probe/nvtx/injection.h"
#include "probe/nvtx/roctx.h"
#include "probe/nvtx/tables.h"
#include "probe/nvtx/watch.h"

#define SEARCH_INTERVAL 100000000
#define MAX_TABLES 256
#define OLD_LIBRARY "libnvToolsExt"

static struct filled {
    const struct nvtx_callbacks *table;
    void **slots[NVTX_CALLBACK_COUNT];
} filled[MAX_TABLES];
static _Atomic size_t filled_count;

static struct import_patches old_callers;
static int64_t next_search;
static _Atomic bool has_package, has_old_library;
static bool has_tool;

static bool tool_is_named(void)
{
    return getenv(NVTX_TOOL_VARIABLE);
}

static void note_tool(void)
{
    has_tool = true;
    handles_withhold();
}

static void exchange(void **slot, void *expected, void *value)
{
    if (slot)
        __atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
}

/** An object's first call would empty its slots again, so that call is made now. */
static void initialize(const struct nvtx_callbacks *table)
{
    void **slot = nvtx_slot(table, NVTX_DOMAINS, NVTX_INITIALIZE);
    void (*first_call)(const void *) = slot ? *slot : NULL;
    if (first_call && !tool_is_named()) // it would load the tool on our thread
        first_call(NULL);
}

static void fill_table(const struct nvtx_callbacks *table, const char *path)
{
    if (strstr(path, "/nvtx/_lib/")) {
        has_package = true;
        return;
    }
    for (size_t i = 0; i < filled_count; i++)
        if (filled[i].table == table)
            return;
    if (filled_count == MAX_TABLES)
        return;
    initialize(table);
    struct filled *new = &filled[filled_count];
    new->table = table;
    for (size_t i = 0; i < NVTX_CALLBACK_COUNT; i++) {
        new->slots[i] = nvtx_slot(table, nvtx_callbacks[i].module, nvtx_callbacks[i].slot);
        if (new->slots[i] && *new->slots[i]) {
            note_tool();
            return;
        }
    }
    filled_count++;
    nvtx_hears_torch |= strstr(path, TORCH_BINDINGS) != NULL;
    for (size_t i = 0; i < NVTX_CALLBACK_COUNT; i++)
        exchange(new->slots[i], NULL, nvtx_callbacks[i].function);
}

static void empty_tables(void)
{
    for (; filled_count; filled_count--)
        for (size_t i = NVTX_CALLBACK_COUNT; i--;)
            exchange(filled[filled_count - 1].slots[i], nvtx_callbacks[i].function, NULL);
}

/** NVTX 2, which older torch links to, is a shared library whose slots cannot be had. */
static bool redirect_old_callers(void)
{
    char path[1];
    struct import_redirect redirects[NVTX_CALLBACK_COUNT];
    for (size_t i = 0; i < NVTX_CALLBACK_COUNT; i++)
        redirects[i] = (struct import_redirect){nvtx_callbacks[i].name, nvtx_callbacks[i].function};
    if (!library_path(OLD_LIBRARY, path, sizeof(path)))
        return false;
    imports_spare(&old_callers, TORCH_BINDINGS);
    if (tool_is_named())
        note_tool();
    else
        imports_redirect(&old_callers, OLD_LIBRARY, redirects, NVTX_CALLBACK_COUNT);
    return true;
}

static void report(bool is_on, bool is_readable)
{
    const char *missed =
        has_tool ? "another tool is injected into NVTX, and keeps the ranges of the libraries that "
                   "it serves; start the job without nsys or NVTX_INJECTION64_PATH"
        : !is_readable ? "the job may not read /proc/self/mem, where NVTX's tables are looked for; "
                         "run it as the user that starts it"
        : has_package  ? "the nvtx package switches its decorators off where no tool started the "
                         "job, and its start_range is only a mark; use 'with nvtx.annotate' or "
                         "push_range, or start the job with 'gputap profile'"
                       : NULL;
    if (is_on || missed)
        probe_report(WIRE_SOURCE_NVTX, is_on ? WIRE_SOURCE_ON : WIRE_SOURCE_UNAVAILABLE, "%s",
                     missed ?: "");
    else
        probe_report(WIRE_SOURCE_NVTX, WIRE_SOURCE_WAITING,
                     "nothing in the process uses NVTX or ROCTx; mark ranges with torch.cuda.nvtx "
                     "or the nvtx package");
}

static void tick(void)
{
    static bool is_readable;
    bool is_first = !next_search;
    if (!probe_wants(WIRE_SOURCE_NVTX) || !probe_is_due(&next_search, SEARCH_INTERVAL))
        return;
    if (injection_is_ours()) {
        report(roctx_hook() || injection_has_happened(), true);
        return;
    }
    is_readable = (is_first || is_readable) & tables_search(is_first, fill_table);
    has_old_library = redirect_old_callers();
    report(roctx_hook() || filled_count || has_old_library || has_package, is_readable);
}

bool nvtx_needs_python_hooks(void)
{
    return has_package || (!nvtx_hears_torch && (has_old_library || roctx_is_found()));
}

static void stop(void)
{
    empty_tables();
    imports_restore(&old_callers);
    roctx_unhook();
    next_search = 0;
    has_package = has_old_library = has_tool = false;
    nvtx_hears_torch = false;
}

static void in_child(void)
{
    empty_tables();
    nvtx_events_in_child();
    next_search = 0;
}

const struct probe_hooks nvtx_hooks = {.tick = tick, .stop = stop, .in_child = in_child};
