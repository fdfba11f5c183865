#include "probe/cuda/rivals.h"

#include "probe/cuda/cupti_library.h"
#include "probe/cuda/kineto_state.h"
#include "probe/imports.h"
#include "probe/library.h"

static struct import_patches patches;
static void (*_Atomic give_way_to_rival)(void);

const char *rivals_find(void)
{
    static const struct {
        const char *library, *name;
    } tools[] = {
        {"libToolsInjection64", "Nsight Systems (nsys)"},
        {"libcuda-injection", "Nsight Compute (ncu)"},
        {"libsanitizer-collection", "compute-sanitizer"},
    };
    char path[1];
    for (size_t i = 0; i < sizeof(tools) / sizeof(*tools); i++)
        if (library_path(tools[i].library, path, sizeof(path)))
            return tools[i].name;
    if (kineto_state().running)
        return "the job's own torch.profiler";
    uint32_t kinds = 0;
    if (cupti.cuptiActivityGetEnabledKinds &&
        cupti.cuptiActivityGetEnabledKinds(NULL, NULL, NULL, &kinds) == CUPTI_OK && kinds)
        return "another profiler in the job";
    return NULL;
}

static int rival_subscribes(void **subscriber, cupti_callback *callback, void *user)
{
    give_way_to_rival();
    return cupti_for_others.cuptiSubscribe(subscriber, callback, user);
}

static int rival_sets_clock(cupti_clock *clock)
{
    give_way_to_rival();
    return cupti_for_others.cuptiActivityRegisterTimestampCallback(clock);
}

static int rival_sets_attribute(uint32_t attribute, size_t *size, void *value)
{
    give_way_to_rival();
    return cupti_for_others.cuptiActivitySetAttribute(attribute, size, value);
}

static int rival_registers(cupti_buffer_request *request, cupti_buffer_return *complete)
{
    give_way_to_rival();
    return cupti_for_others.cuptiActivityRegisterCallbacks(request, complete);
}

static int rival_enables(uint32_t kind)
{
    give_way_to_rival();
    return cupti_for_others.cuptiActivityEnable(kind);
}

static int rival_finalizes(void)
{
    give_way_to_rival();
    return cupti_for_others.cuptiFinalize();
}

bool rivals_watch(void (*give_way)(void))
{
    // Every version of Kineto begins, and tears down, with one of these.
    static const struct import_redirect redirects[] = {
        {"cuptiSubscribe", rival_subscribes},
        {"cuptiActivityRegisterTimestampCallback", rival_sets_clock},
        {"cuptiActivitySetAttribute", rival_sets_attribute},
        {"cuptiActivityRegisterCallbacks", rival_registers},
        {"cuptiActivityEnable", rival_enables},
        {"cuptiFinalize", rival_finalizes},
    };
    give_way_to_rival = give_way;
    return imports_redirect(&patches, "libcupti", redirects,
                            sizeof(redirects) / sizeof(*redirects));
}

void rivals_unwatch(void)
{
    imports_restore(&patches);
}
