#include "record/outside.h"

#define EACH_SAMPLER(sampler, outside)                                                             \
    for (struct sampler *const *sampler = (outside)->samplers;                                     \
         sampler < (outside)->samplers + SOURCE_COUNT; sampler++)                                  \
        if (*sampler)

struct error *outside_open(struct outside *outside, const recording_list *recordings,
                           const struct capture_options *capture)
{
    SCOPED(vector) VECTOR(struct sampler_target) targets = {0};
    VECTOR_EACH (recording, recordings)
        if (!vector_push(&targets, (struct sampler_target){recording->target->pid,
                                                           recording->process, false}))
            return error_no_memory();
    struct sampler_options options = {.targets = targets.items,
                                      .target_count = targets.count,
                                      .gpu_fields = capture->gpu_fields,
                                      .sampling = capture->sampling};
    struct error *error = NULL;
    for (int i = 0; i < SOURCE_COUNT && !error; i++)
        if (capture->sources & SOURCE_BIT(i) && all_sources[i].sampler)
            error = sampler_open(all_sources[i].sampler, all_sources[i].name, &options,
                                 &outside->samplers[i]);
    return error;
}

void outside_add(struct outside *outside, const struct recording *recording)
{
    EACH_SAMPLER (sampler, outside)
        sampler_add_target(
            *sampler, (struct sampler_target){recording->target->pid, recording->process, false});
}

void outside_remove(struct outside *outside, const struct recording *recording)
{
    EACH_SAMPLER (sampler, outside)
        sampler_end_target(*sampler, recording->process);
}

bool outside_has_targets(const struct outside *outside)
{
    bool has_all = true;
    EACH_SAMPLER (sampler, outside)
        has_all &= sampler_has_targets(*sampler);
    return has_all;
}

void outside_request(struct outside *outside, enum sampler_phase phase)
{
    EACH_SAMPLER (sampler, outside)
        sampler_request(*sampler, phase);
}

bool outside_reached(const struct outside *outside, enum sampler_phase phase)
{
    bool reached = true;
    EACH_SAMPLER (sampler, outside)
        reached &= sampler_phase(*sampler) >= phase;
    return reached;
}

void outside_drain(struct outside *outside, struct trace_writer *writer)
{
    EACH_SAMPLER (sampler, outside)
        outside->events += sampler_drain(*sampler, writer);
}

void outside_end_frames(struct outside *outside, struct trace_writer *writer)
{
    EACH_SAMPLER (sampler, outside)
        sampler_end_frames(*sampler, writer);
}

bool outside_describe(const struct outside *outside, struct trace_writer *writer)
{
    bool any = false;
    EACH_SAMPLER (sampler, outside)
        any |= sampler_describe(*sampler, writer);
    return any;
}

void scoped_outside(struct outside *outside)
{
    EACH_SAMPLER (sampler, outside)
        sampler_close(*sampler);
}
