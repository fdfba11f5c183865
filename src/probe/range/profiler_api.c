#include "probe/range/profiler_api.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "probe/cuda/subscription.h"
#include "probe/imports.h"
#include "probe/range/range.h"
#include "probe/range/torch_binding.h"

#define SEARCH_INTERVAL 100000000

enum function {
    RUNTIME_START,
    RUNTIME_STOP,
    DRIVER_START,
    DRIVER_STOP,
    FUNCTION_COUNT,
};

static int (*real[FUNCTION_COUNT])(void);
static int64_t next_search;

bool profiler_api_is_wanted(void)
{
    return range_trigger == WIRE_TRIGGER_PROFILER_API;
}

void profiler_api_heard(bool starts)
{
    if (!profiler_api_is_wanted())
        return;
    if (starts)
        range_enter();
    else
        range_leave();
}

#define STAND_IN(name, function, starts)                                                           \
    static int name(void)                                                                          \
    {                                                                                              \
        profiler_api_heard(starts);                                                                \
        return real[function]();                                                                   \
    }

STAND_IN(runtime_start, RUNTIME_START, true)
STAND_IN(runtime_stop, RUNTIME_STOP, false)
STAND_IN(driver_start, DRIVER_START, true)
STAND_IN(driver_stop, DRIVER_STOP, false)

static const struct import_redirect redirects[FUNCTION_COUNT] = {
    {"cudaProfilerStart", runtime_start},
    {"cudaProfilerStop", runtime_stop},
    {"cuProfilerStart", driver_start},
    {"cuProfilerStop", driver_stop},
};

/** A job may have two runtimes, and no call may be sent on to the wrong one. */
static bool has_same_provider(const struct import_redirect *redirect, void *const *slot)
{
    Dl_info caller, program;
    if (!dladdr(slot, &caller) || !dladdr((void *)getauxval(AT_PHDR), &program))
        return false;
    void *scope = dlopen(caller.dli_fbase == program.dli_fbase ? NULL : caller.dli_fname,
                         RTLD_LAZY | RTLD_NOLOAD);
    int (*provided)(void) = scope ? dlsym(scope, redirect->name) : NULL;
    int (**known)(void) = &real[redirect - redirects];
    if (!*known)
        *known = provided;
    return provided && provided == *known;
}

static struct import_patches patches = {.admits = has_same_provider};

void profiler_api_hook(void)
{
    // Both libcudart and libcuda.
    if (probe_is_due(&next_search, SEARCH_INTERVAL))
        imports_redirect(&patches, "libcuda", redirects, FUNCTION_COUNT);
}

void profiler_api_unhook(void)
{
    imports_restore(&patches);
    torch_binding_unhook();
    next_search = 0;
}

static void on_start(const struct cupti_callback_data *call)
{
    if (call->site == CUPTI_CALL_ENTER)
        profiler_api_heard(true);
}

static void on_stop(const struct cupti_callback_data *call)
{
    if (call->site == CUPTI_CALL_ENTER)
        profiler_api_heard(false);
}

void profiler_api_subscribe(void)
{
    if (profiler_api_is_wanted() && subscription_is_ours() &&
        subscription_follow(INTEREST_PROFILER_STOP, on_stop) == CUPTI_OK &&
        subscription_follow(INTEREST_PROFILER_START, on_start) == CUPTI_OK)
        probe_shared->range.hears_callbacks = true;
}
