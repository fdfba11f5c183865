#include "analysis/samples/captured.h"

#include <string.h>

#include "analysis/diff/scope.h"
#include "trace/cursor.h"
#include "trace/samples.h"

enum captured_samples captured_samples_of(const struct trace *trace, uint32_t process,
                                          enum captured_samples preferred)
{
    if (!(trace->parts.items[process].kinds & KIND_BIT(EVENT_SAMPLE)) || trace_is_history(trace))
        return CAPTURED_NONE;
    bool has_cpu = trace_recorded(trace, process, SOURCE_NAME_CPU_SAMPLES, 0);
    bool has_python = trace_recorded(trace, process, SOURCE_NAME_PYTHON_SAMPLES, 0);
    if (has_cpu && has_python)
        return preferred;
    return has_cpu ? CAPTURED_CPU : has_python ? CAPTURED_PYTHON : CAPTURED_NONE;
}

static enum captured_samples kind_of(const struct trace *trace, const struct event *sample)
{
    enum captured_samples kind = CAPTURED_CPU;
    VECTOR_EACH (arg, &trace->args.items[sample->args]) {
        if (strcmp(arg->key, SAMPLE_IDLE) == 0)
            return CAPTURED_NONE;
        if (strcmp(arg->key, SAMPLE_BY_WALL_CLOCK) == 0)
            kind = CAPTURED_PYTHON;
    }
    return kind;
}

struct error *captured_sums_add(const struct trace *trace, uint32_t process,
                                enum captured_samples which, const struct lane *steps,
                                struct sample_sums *sums)
{
    SCOPED(cursor)
    struct cursor *samples =
        cursor_open(trace, select_process(trace, process, KIND_BIT(EVENT_SAMPLE)));
    for (const struct event *sample; (sample = cursor_next(samples));)
        if (kind_of(trace, sample) == which && (!steps || lane_contains(steps, sample->start)) &&
            !sample_sums_count(sums, sample->stack, MAX(sample->value, 0)))
            return error_no_memory();
    return cursor_failure(samples);
}
