#include "probe/cuda/kineto_state.h"

#include <dlfcn.h>

#include "probe/library.h"

// libkineto::ActivityProfilerProxy. Only two of these methods are exported, and they vouch for the
// place of the third.
struct profiler {
    const struct {
        void *destructors[2];
        void *init;
        bool (*is_initialized)(struct profiler *);
        bool (*is_active)(struct profiler *);
    } * methods;
};

// libkineto::LibkinetoApi
struct api {
    void *config_loader;
    struct profiler *_Atomic profiler; // NULL until the first profile
};

static bool is_running(void *torch, struct profiler *profiler)
{
    bool understood =
        profiler->methods->init == dlsym(torch, "_ZN9libkineto21ActivityProfilerProxy4initEv") &&
        (void *)profiler->methods->is_active ==
            dlsym(torch, "_ZN9libkineto21ActivityProfilerProxy8isActiveEv");
    return !understood ||
           (profiler->methods->is_initialized(profiler) && profiler->methods->is_active(profiler));
}

struct kineto_state kineto_state(void)
{
    void *torch = library_find("libtorch_cpu.so");
    struct api *(*api)(void) = torch ? dlsym(torch, "_ZN9libkineto3apiEv") : NULL;
    if (!api)
        return (struct kineto_state){0};
    struct profiler *profiler = api()->profiler;
    // This function appeared in August 2026, as Kineto stopped subscribing.
    bool recent = dlsym(torch, "_ZN9libkineto29configureCuptiTimestampSourceEb");
    return (struct kineto_state)
    {
        .running = profiler && is_running(torch, profiler), .keeps_subscriber = profiler && !recent,
#if defined(__x86_64__)
        .counts_cycles = dlsym(torch, "_ZN9libkineto13use_cupti_tscEv"),
#else
        .counts_cycles = recent,
#endif
    };
}
