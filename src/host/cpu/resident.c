#include "host/cpu/resident.h"

#include <string.h>

#include "base/clock.h"
#include "base/proc.h"
#include "trace/counter_names.h"

struct residents {
    const struct sampler_options *options;
    VECTOR(uint32_t) series; // by target
};

uint32_t resident_series(struct sampler *sampler, size_t target)
{
    return sampler_series(
        sampler, &(struct series){.target = target, .name = CPU_RESIDENT, .unit = "bytes"});
}

void resident_record(struct sampler *sampler, uint32_t series, pid_t pid, int64_t now)
{
    SCOPED(memory) char *sizes = proc_read(NULL, "/proc/%d/statm", pid);
    const char *second = sizes ? strchr(sizes, ' ') : NULL;
    double pages = second ? strtod(second, NULL) : 0;
    if (pages > 0)
        sampler_level(sampler, series, now, pages * getpagesize());
}

static struct error *start(struct sampler *sampler, const struct sampler_options *options,
                           void **state)
{
    (void)sampler;
    struct residents *residents = *state = malloc(sizeof(*residents));
    if (!residents)
        return error_no_memory();
    *residents = (struct residents){.options = options};
    return NULL;
}

static void read_from(struct sampler *sampler, struct residents *residents, size_t first)
{
    const struct sampler_options *options = residents->options;
    for (size_t i = first; i < options->target_count; i++) {
        if (i == residents->series.count &&
            !vector_push(&residents->series, resident_series(sampler, i)))
            return sampler_dropped(sampler, i, 1);
        if (!options->targets[i].has_ended)
            resident_record(sampler, residents->series.items[i], options->targets[i].pid,
                            clock_now());
    }
}

static void retarget(struct sampler *sampler, void *state)
{
    struct residents *residents = state;
    if (sampler_is_wanted(sampler))
        read_from(sampler, residents, residents->series.count);
}

static void sample(struct sampler *sampler, void *state)
{
    read_from(sampler, state, 0);
}

static void stop(void *state)
{
    struct residents *residents = state;
    vector_free(&residents->series);
    free(residents);
}

const struct sampler_type resident_sampler = {
    .interval = 10 * MILLISECOND,
    .most_load = 0.02,
    .start = start,
    .retarget = retarget,
    .sample = sample,
    .stop = stop,
};
