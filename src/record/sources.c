#include "record/sources.h"

#include <string.h>

#include "base/bytes.h"
#include "host/cpu/cpu.h"
#include "host/cpu/resident.h"
#include "host/gpu/gpu_sampler.h"
#include "host/net/net.h"
#include "host/rdma/rdma_sampler.h"
#include "host/stacks/stack_sources.h"
#include "trace/samples.h"

#define GIL_HELD "a thread held the GIL in native code throughout; try a longer capture"
#define LOADING "the job was loading a library throughout; try again"

const struct source all_sources[SOURCE_COUNT] = {
    [WIRE_SOURCE_GPU] = {"gpu", 0, &gpu_decoder, WIRE_GPU_FIRST,
                         .never_prepared =
                             "CUPTI did not become ready in time; try a longer capture"},
    [WIRE_SOURCE_TORCH] = {"torch", 0, &operator_decoder, WIRE_TORCH_FIRST,
                           .never_prepared = LOADING},
    [WIRE_SOURCE_PYSTACK] = {"pystack", 0, &python_decoder, WIRE_PYTHON_FIRST,
                             .never_prepared = GIL_HELD},
    [WIRE_SOURCE_STEPS] = {"steps", 0, &step_decoder, WIRE_STEP_FIRST, .never_prepared = GIL_HELD},
    [WIRE_SOURCE_SHAPES] = {"shapes", SOURCE_BIT(WIRE_SOURCE_TORCH), .never_prepared = LOADING},

    [WIRE_SOURCE_MEMORY] = {"memory",
                            SOURCE_BIT(WIRE_SOURCE_TORCH) | SOURCE_BIT(WIRE_SOURCE_PYSTACK),
                            &memory_decoder, WIRE_MEMORY_FIRST, .never_prepared = LOADING},

    [WIRE_SOURCE_SNAPSHOT] = {"snapshot", 0, &snapshot_decoder, WIRE_SNAPSHOT_FIRST,
                              .never_prepared = GIL_HELD},

    [WIRE_SOURCE_NVTX] = {"nvtx", 0, &nvtx_decoder, WIRE_NVTX_FIRST, .never_prepared = LOADING},

    [WIRE_SOURCE_COMM] = {"comm", 0, &comm_decoder, WIRE_COMM_FIRST, .never_prepared = LOADING},

    [WIRE_SOURCE_OSRT] = {"osrt", 0, &osrt_decoder, WIRE_OSRT_FIRST, .never_prepared = LOADING},

    [WIRE_SOURCE_HEAP] = {"heap", 0, &heap_decoder, WIRE_HEAP_FIRST, .never_prepared = LOADING},

    [SOURCE_FLOPS] = {"flops",
                      .needs = SOURCE_BIT(WIRE_SOURCE_TORCH) | SOURCE_BIT(WIRE_SOURCE_SHAPES)},
    [SOURCE_DCGM] = {"dcgm", .sampler = &gpu_sampler},

    [SOURCE_RDMA] = {"rdma", .sampler = &rdma_sampler},

    [SOURCE_NET] = {"net", .sampler = &net_sampler},

    [SOURCE_CPU] = {"cpu", .sampler = &cpu_sampler},
    [SOURCE_HOST_MEMORY] = {"host_memory", .sampler = &resident_sampler},
    [SOURCE_CPU_SAMPLES] = {SOURCE_NAME_CPU_SAMPLES, .sampler = &cpu_stack_sampler},
    [SOURCE_PYTHON_SAMPLES] = {SOURCE_NAME_PYTHON_SAMPLES, .sampler = &python_stack_sampler},
};

// They are costly, or take the place of others.
#define BEYOND_ALL                                                                                 \
    (SOURCE_BIT(WIRE_SOURCE_HEAP) | SOURCE_BIT(SOURCE_HOST_MEMORY) |                               \
     SOURCE_BIT(SOURCE_CPU_SAMPLES) | SOURCE_BIT(SOURCE_PYTHON_SAMPLES))

#define NO_SOURCE SOURCE_COUNT

static const struct alias {
    const char *name;
    int source;
} nsys_names[] = {
    {"cuda", WIRE_SOURCE_GPU},
    {"cublas", WIRE_SOURCE_GPU},
    {"cudnn", WIRE_SOURCE_GPU},
    {"cusolver", WIRE_SOURCE_GPU},
    {"cusparse", WIRE_SOURCE_GPU},
    {"nccl", WIRE_SOURCE_COMM},
    {"python-gil", WIRE_SOURCE_OSRT},
    {"opengl", NO_SOURCE},
    {"vulkan", NO_SOURCE},
    {"mpi", NO_SOURCE},
    {"ucx", NO_SOURCE},
    {"openmp", NO_SOURCE},
    {"oshmem", NO_SOURCE},
};

static const struct alias *alias_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(nsys_names); i++)
        if (strcmp(name, nsys_names[i].name) == 0)
            return &nsys_names[i];
    return NULL;
}

bool sources_need_no_probe(uint32_t sources)
{
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (sources & SOURCE_BIT(source) && all_sources[source].sampler)
            return true;
    return false;
}

static uint32_t sources_named(const char *name)
{
    if (strcmp(name, "all") == 0)
        return (SOURCE_BIT(SOURCE_COUNT) - 1) & ~BEYOND_ALL;
    const struct alias *alias = alias_of(name);
    if (alias)
        return alias->source == NO_SOURCE ? 0 : SOURCE_BIT(alias->source);
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (strcmp(name, all_sources[source].name) == 0)
            return SOURCE_BIT(source) | all_sources[source].needs;
    return 0;
}

static struct error *unknown_source(const char *name)
{
    if (alias_of(name))
        return error_new(ERROR_USAGE, "gputap has no source like nsys's '%s'; leave it out of -t",
                         name);
    SCOPED(buffer) struct buffer names = {0};
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (source != WIRE_SOURCE_STEPS)
            buffer_printf(&names, "%s, ", all_sources[source].name);
    return error_new(ERROR_USAGE, "unknown source '%s'; choose from %.*sor all", name,
                     (int)names.size, (const char *)names.data);
}

struct error *sources_parse(const char *text, uint32_t *sources)
{
    SCOPED(memory) char *copy = strdup(text);
    if (!copy)
        return error_no_memory();
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        uint32_t named = sources_named(name);
        if (!named)
            return unknown_source(name);
        *sources |= named;
    }
    return NULL;
}
