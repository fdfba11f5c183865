// Says which sources an imported process has, judging by its events.
#pragma once

#include "trace/kinds.h"
#include "trace/writer.h"

/** Why a format's file may lack each source, and how to get it. */
struct source_remedies {
    const char *gpu, *torch, *pystack, *steps;
};

static inline void sources_write(struct trace_writer *writer, uint32_t process, uint64_t kinds,
                                 const struct source_remedies *remedies)
{
    const struct {
        const char *name, *remedy;
        uint64_t kinds;
    } sources[] = {
        {"gpu", remedies->gpu, GPU_WORK_KINDS},
        {"torch", remedies->torch, KIND_BIT(EVENT_OPERATOR)},
        {"pystack", remedies->pystack, PYTHON_KINDS},
        {"steps", remedies->steps, KIND_BIT(EVENT_STEP)},
    };
    if (kinds & KIND_BIT(EVENT_ALLOCATION))
        trace_writer_source(writer, &(struct trace_source){.process = process,
                                                           .name = "memory",
                                                           .status = SOURCE_RECORDED});
    if (kinds & KIND_BIT(EVENT_OS_CALL))
        trace_writer_source(
            writer,
            &(struct trace_source){.process = process, .name = "osrt", .status = SOURCE_RECORDED});
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        bool recorded = kinds & sources[i].kinds;
        trace_writer_source(writer, &(struct trace_source){process, sources[i].name,
                                                           recorded ? SOURCE_RECORDED : SOURCE_OFF,
                                                           recorded ? NULL : sources[i].remedy, 0});
    }
}
