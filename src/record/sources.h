// The sources that a capture can be asked for. A set of them has a bit for each.
#pragma once

#include "base/error.h"
#include "host/sampler.h"
#include "record/decode/feed.h"

// The probe's sources come first, as enum wire_source numbers them.
enum {
    SOURCE_FLOPS = WIRE_SOURCE_COUNT, // worked out from shapes
    SOURCE_DCGM,
    SOURCE_RDMA,
    SOURCE_NET,
    SOURCE_CPU,
    SOURCE_HOST_MEMORY,
    SOURCE_CPU_SAMPLES,
    SOURCE_PYTHON_SAMPLES,
    SOURCE_COUNT,
};

#define SOURCE_BIT(source) (UINT32_C(1) << (source))
#define DEFAULT_SOURCES                                                                            \
    (SOURCE_BIT(WIRE_SOURCE_GPU) | SOURCE_BIT(WIRE_SOURCE_TORCH) | SOURCE_BIT(WIRE_SOURCE_PYSTACK))

struct source {
    const char *name;                   // by which users ask for it
    uint32_t needs;                     // the sources that are switched on with it
    const struct decoder *decoder;      // NULL if it has no records of its own
    enum wire_type first_type;          // of those records
    const char *never_prepared;         // cause and remedy, if the probe was still starting it
    const struct sampler_type *sampler; // if it is read from outside the job
};

extern const struct source all_sources[SOURCE_COUNT];

/** Whether any of them can be recorded without the probe. */
bool sources_need_no_probe(uint32_t sources);

/** Adds the sources of a comma-separated list, and those that they need. */
struct error *sources_parse(const char *text, uint32_t *sources);
