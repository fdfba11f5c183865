#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"
#include "analysis/samples/captured.h"
#include "analysis/samples/tables.h"
#include "trace/kinds.h"

static const struct column python_columns[] = {
    {"name", "Function"},
    {"file", NULL},
    {"line", NULL},
    {"location", NULL},
    {NULL, "Hottest line"},
    {"count", NULL},
    {"samples", "Samples"},
    {"total_us", "Total"},
    {"self_us", "Self"},
    {"self_share", "Self share"},
    {"gpu_us", "GPU (estimate)"},
    {"gpu_is_estimate", NULL},
    {"kind", NULL},
};

static const struct column native_columns[] = {
    {"name", "Function"},   {"file", NULL},
    {NULL, "In"},           {"kind", NULL},
    {"samples", "Samples"}, {"total_us", "Total"},
    {"self_us", "Self"},    {"self_share", "Self share"},
    {"location", NULL},     {NULL, "Line"},
};

static const struct column kernel_columns[] = {
    {"name", NULL},
    {"short_name", "Kernel"},
    {"count", NULL},
    {"samples", "Samples"},
    {"total_us", "Total (estimate)"},
    {"share", "Share"},
    {"is_estimate", NULL},
    {"class", "Class"},
    {"tensor_core", "TC"},
    {"location", NULL},
    {NULL, "Line"},
    {NULL, "Full name"},
};

/** The hottest line, in full and in brief. */
struct line_texts {
    struct buffer full, brief;
};

static void scoped_line_texts(struct line_texts *texts)
{
    buffer_free(&texts->full);
    buffer_free(&texts->brief);
}

#define LINE_CELLS(time, texts)                                                                    \
    cell_text((time)->line ? place_in_full((time)->line, &(texts)->full) : NULL),                  \
        cell_text((time)->line ? place_in_brief((time)->line, &(texts)->brief) : NULL)

static struct cell share_of(double part, double whole)
{
    return cell_share(time_rounded(part), time_rounded(whole));
}

struct error *profile_python_table(const struct sampled_profile *profile, struct table **out)
{
    SCOPED(table) struct table *table = table_new(python_columns, COUNT_OF(python_columns));
    SCOPED(line_texts) struct line_texts texts = {0};
    bool has_gpu = profile->sums[MEASURE_GPU].samples;
    VECTOR_EACH (function, &profile->functions.list) {
        const struct function_time *cpu = &function->sides[MEASURE_CPU];
        if (function_is_python(function))
            TABLE_ADD(table, cell_text(function->symbol->name), cell_text(function->symbol->file),
                      cell_id(function->symbol->line), LINE_CELLS(cpu, &texts), cell_null(),
                      cell_count(cpu->samples), cell_time(time_rounded(cpu->total)),
                      cell_time(time_rounded(cpu->self)),
                      share_of(cpu->self, profile->sums[MEASURE_CPU].time),
                      cell_if(has_gpu, cell_time(time_rounded(function->sides[MEASURE_GPU].total))),
                      cell_if(has_gpu, cell_bool(true)), cell_text("function"));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *profile_native_table(const struct sampled_profile *profile, struct table **out)
{
    SCOPED(table) struct table *table = table_new(native_columns, COUNT_OF(native_columns));
    SCOPED(line_texts) struct line_texts texts = {0};
    VECTOR_EACH (function, &profile->functions.list) {
        const struct function_time *cpu = &function->sides[MEASURE_CPU];
        const struct symbol *symbol = function->symbol;
        if (cpu->samples && !function_is_python(function))
            TABLE_ADD(table, cell_text(stack_frame_name(symbol)), cell_text(symbol->file),
                      cell_text(basename(symbol->file)),
                      cell_text(drawn_kind_name(EVENT_FRAME, symbol)), cell_count(cpu->samples),
                      cell_time(time_rounded(cpu->total)), cell_time(time_rounded(cpu->self)),
                      share_of(cpu->self, profile->sums[MEASURE_CPU].time),
                      LINE_CELLS(cpu, &texts));
    }
    table_sort(table, "self_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *profile_kernels_table(const struct sampled_profile *profile, struct table **out)
{
    SCOPED(table) struct table *table = table_new(kernel_columns, COUNT_OF(kernel_columns));
    SCOPED(line_texts) struct line_texts texts = {0};
    double whole = 0;
    VECTOR_EACH (function, &profile->functions.list)
        whole += function->kind == EVENT_KERNEL ? function->sides[MEASURE_GPU].self : 0;
    VECTOR_EACH (function, &profile->functions.list) {
        if (function->kind != EVENT_KERNEL)
            continue;
        const struct function_time *gpu = &function->sides[MEASURE_GPU];
        const char *name = stack_frame_name(function->symbol);
        enum tensor_core_use use = kernel_tensor_core_use(name);
        SCOPED(buffer) struct buffer short_name = {0};
        TABLE_ADD(table, cell_text(name), cell_text(kernel_short_name(name, &short_name)),
                  cell_null(), cell_count(gpu->samples), cell_time(time_rounded(gpu->self)),
                  share_of(gpu->self, whole), cell_bool(true),
                  cell_text(kernel_class_name(kernel_class_of(name))),
                  cell_if(use != TENSOR_CORE_UNKNOWN, cell_bool(use == TENSOR_CORE_YES)),
                  LINE_CELLS(gpu, &texts), cell_text(name));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *profile_list_functions(const struct trace *trace, struct sampled_profile *profile)
{
    for (enum measure measure = MEASURE_CPU; measure <= MEASURE_GPU; measure++)
        if (!functions_add(&profile->functions, measure, trace, &profile->sums[measure], measure))
            return error_no_memory();
    return NULL;
}

void scoped_sampled_profile(struct sampled_profile *profile)
{
    scoped_sample_sums(&profile->sums[MEASURE_CPU]);
    scoped_sample_sums(&profile->sums[MEASURE_GPU]);
    scoped_function_list(&profile->functions);
}

/** Of the measures from `first` to `last`. */
static struct error *
tabulate(const struct trace *trace, enum measure first, enum measure last,
         struct error *(*make)(const struct sampled_profile *, struct table **), struct table **out)
{
    SCOPED(sampled_profile) struct sampled_profile profile = {0};
    struct error *error = NULL;
    for (enum measure measure = first; !error && measure <= last && trace_is_history(trace);
         measure++)
        error = sample_sums_add_rank(trace, UNKNOWN, measure, &profile.sums[measure]);
    return error ?: profile_list_functions(trace, &profile) ?: make(&profile, out);
}

static struct error *tabulate_captured(const struct trace *trace, enum captured_samples preferred,
                                       struct error *(*make)(const struct sampled_profile *,
                                                             struct table **),
                                       struct table **out)
{
    SCOPED(sampled_profile) struct sampled_profile profile = {0};
    struct error *error = NULL;
    for (uint32_t id = 0; !error && id < trace->processes.count; id++) {
        enum captured_samples which = captured_samples_of(trace, id, preferred);
        // Python samples have no native frames, and would only thin the shares out.
        if (which == CAPTURED_CPU || which == preferred)
            error = captured_sums_add(trace, id, which, NULL, &profile.sums[MEASURE_CPU]);
    }
    return error ?: profile_list_functions(trace, &profile) ?: make(&profile, out);
}

struct error *sampled_python_table(const struct trace *trace, struct table **out)
{
    if (!trace_is_history(trace))
        return tabulate_captured(trace, CAPTURED_PYTHON, profile_python_table, out);
    return tabulate(trace, MEASURE_CPU, MEASURE_GPU, profile_python_table, out);
}

bool python_is_sampled(const struct trace *trace)
{
    bool has_samples = false, has_calls = false;
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        has_samples |= captured_samples_of(trace, id, CAPTURED_PYTHON) != CAPTURED_NONE;
        has_calls |= !!(trace->parts.items[id].kinds & KIND_BIT(EVENT_PYTHON));
    }
    return trace_is_history(trace) || (has_samples && !has_calls);
}

struct error *sampled_native_table(const struct trace *trace, struct table **out)
{
    if (!trace_is_history(trace))
        return tabulate_captured(trace, CAPTURED_CPU, profile_native_table, out);
    return tabulate(trace, MEASURE_CPU, MEASURE_CPU, profile_native_table, out);
}

struct error *sampled_kernels_table(const struct trace *trace, struct table **out)
{
    return tabulate(trace, MEASURE_GPU, MEASURE_GPU, profile_kernels_table, out);
}
