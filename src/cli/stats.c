#include "analysis/analysis.h"
#include "analysis/samples/tables.h"
#include "analysis/view.h"
#include "base/print.h"
#include "base/words.h"
#include "cli/traces.h"

enum {
    OPTION_JSON = 256,
    OPTION_CSV,
    OPTION_FULL,
};

static struct error *bad_report(const char *name)
{
    SCOPED(buffer) struct buffer names = {0};
    for (const struct report *report = reports; report->name; report++)
        if (!STARTS_WITH(report->name, "cuda_", "nvtx_"))
            buffer_printf(&names, "%s%s", names.size ? ", " : "", report->name);
    if (!name)
        return error_new(ERROR_USAGE, "choose a report with -r: %s", buffer_string(&names));
    return error_new(ERROR_USAGE, "unknown report '%s'; choose one of %s", name,
                     buffer_string(&names));
}

/** Where any process recorded the source, what its helpers lack is beside the point. */
static const char *reason_of(const struct trace *trace, const char *name)
{
    const char *missed = NULL, *lacking = "";
    VECTOR_EACH (source, &trace->sources) {
        if (strcmp(source->name, name) != 0)
            continue;
        if (source->status == SOURCE_RECORDED && (!missed || !*missed))
            missed = source->reason;
        else if (!*lacking)
            lacking = source->reason;
    }
    return missed ?: lacking;
}

/** Whether both captures and stores have what the report needs. */
static bool is_of_both(const struct report *report)
{
    return report->run == python_table || report->run == kernels_table ||
           is_listed(report->name, strlen(report->name),
                     "steps dcgm counters incidents repairs native");
}

/** NULL if there is none to give. */
static const char *remedy_of(const struct trace *trace, const struct report *report)
{
    uint64_t kinds = 0;
    VECTOR_EACH (parts, &trace->parts)
        kinds |= parts->kinds;
    if (report->run == sampled_native_table && !trace_is_history(trace))
        return "record with -s cpu, while the job is busy";
    if (report->run == sampled_python_table)
        return "record with --python-sampling";
    if (strcmp(report->source, "heap") == 0 && !trace_is_history(trace))
        return "record with --heap-memory-usage";
    if (strcmp(report->source, "host_memory") == 0 && !trace_is_history(trace))
        return "record with --host-memory-sampling or --heap-memory-usage";
    if (trace_is_history(trace) != (strcmp(report->source, "cpu_samples") == 0) &&
        !is_of_both(report))
        return trace_is_history(trace) ? "a store has samples, not calls: try load, python, "
                                         "native, kernels, steps, dcgm "
                                         "or incidents, or take a capture with 'gputap attach'"
                                       : "it is for the store of 'gputap watch'";
    if (strcmp(report->source, "memory") == 0 && !(kinds & KIND_BIT(EVENT_ALLOCATION)))
        return "record with -t memory, or with torch.profiler's profile_memory=True";
    if (ends_with(report->name, "steps"))
        return "record for longer, or name the step's function with --step-entry";
    if (strcmp(report->name, "shapes") == 0)
        return "record with -t shapes, or with torch.profiler's record_shapes=True";
    if (strcmp(report->name, "flops") == 0)
        return "it needs products, convolutions or attention, recorded with -t flops or with "
               "torch.profiler's record_shapes=True";
    if (strcmp(report->source, "snapshot") == 0)
        return "it needs a snapshot with GPU memory, which -t snapshot takes at the end of a "
               "capture, and which an earlier --to leaves out";
    return NULL;
}

static void explain_empty(const struct trace *trace, const struct report *report)
{
    SCOPED(buffer) struct buffer why = {0};
    const char *source = report->source;
    if (trace_is_history(trace) && (report->run == python_table || report->run == kernels_table))
        source = report->run == python_table ? "cpu_samples" : "gpu_samples";
    const char *reason = reason_of(trace, source), *remedy = remedy_of(trace, report);
    if (remedy && strcmp(reason, SOURCE_NOT_ASKED) == 0 &&
        STARTS_WITH(remedy, "record with --", "record with -s"))
        reason = "";
    if (*reason || remedy) {
        buffer_text(&why, *reason ? ": " : "; ");
        print_visible(&why, *reason ? reason : remedy);
    }
    fprintf(stderr, "gputap: the trace has no rows for '%s'%s\n", report->name,
            buffer_string(&why));
}

static struct error *print_report(const struct trace *trace, const struct report *report,
                                  int format)
{
    SCOPED(table) struct table *table = NULL;
    // People look for what the job does, and would find its idle threads first.
    bool hides_waits = !format && report->run == python_table;
    struct error *error = (hides_waits ? working_python_table : report->run)(trace, &table);
    if (error)
        return error;
    cli_warn_if_partial(trace);
    cli_tell_damage_met(trace);
    if (!table->rows.count)
        explain_empty(trace, report);

    SCOPED(buffer) struct buffer text = {0};
    size_t width = cli_terminal_width();
    if (format == OPTION_JSON)
        render_json(table, &text);
    else if (format == OPTION_CSV)
        render_csv(table, &text);
    else if (format == OPTION_FULL)
        render_text(table, (struct text_layout){0}, &text);
    else
        render_view(table, report->headings,
                    (struct text_layout){.width = width ? width : CLI_USUAL_WIDTH}, &text);
    return cli_print(&text);
}

static struct error *run_stats(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {{"report", required_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, OPTION_JSON},
                                            {"csv", no_argument, NULL, OPTION_CSV},
                                            {"full", no_argument, NULL, OPTION_FULL},
                                            {0}};
    const char *name = NULL;
    struct part_request part = {0};
    int option, format = 0;
    struct error *error;
    while (!(error = cli_next_trace_option(argc, argv, ":r:", options, &part, &option)) &&
           option != -1) {
        if (option == 'r' && name)
            return error_new(ERROR_USAGE, "-r was given twice; ask for one report at a time");
        if (option == 'r')
            name = optarg;
        else if (format && format != option)
            return error_new(ERROR_USAGE, "choose one of --json, --csv and --full, not both");
        else
            format = option;
    }
    if (error)
        return error;
    const struct report *report = name ? report_find(name) : NULL;
    if (!report)
        return bad_report(name);
    SCOPED(trace) struct trace *trace = NULL;
    return (error = cli_open_traces(argc, argv, &part, &trace))
               ? error
               : print_report(trace, report, format);
}

const struct verb stats_verb = {
    .name = "stats",
    .summary = "print one table of a trace: kernels, operators, steps, idle time and more",
    .help =
        "usage: gputap stats TRACE... -r REPORT [--full | --json | --csv]\n\n" TRACE_HELP "\n"
        "  -r, --report REPORT\n"
        "        kernels   GPU kernels: times, class and Tensor Core use\n"
        "        callers   the same, with the operator and Python line that launch them\n"
        "        classes   kernel time by class, and its share on the Tensor Cores\n"
        "        launches  each kernel's launch call, and its delay\n"
        "        copies    copies and sets, with their bandwidth\n"
        "        api       CUDA and HIP calls\n"
        "        ops       torch operators and ranges\n"
        "        shapes    operators by the shapes and types of their inputs\n"
        "        flops     products, convolutions and attention by shape: TFLOP/s and GB/s\n"
        "        ranges    record_function and NVTX ranges alone\n"
        "        modules   GPU time by nn.Module\n"
        "        lines     GPU time by Python line\n"
        "        python    Python functions, built-ins, modules and garbage collections\n"
        "        native    C, C++ and kernel functions, from the samples of -s cpu\n"
        "        python_samples  Python functions, from those of --python-sampling or -s cpu\n"
        "        steps     each step's times, loss and gradient norm, with outliers marked\n"
        "        memory    each device's allocated, reserved and peak memory; also memory_holders\n"
        "                  (by line and operator), memory_steps and memory_series (over time)\n"
        "        heap      malloc and new by stack: at the peak, at the end and in all\n"
        "        host_memory  each process's heap and resident memory; also host_memory_series\n"
        "        devices   each GPU's compute, communication, copies and idle time\n"
        "        idle      idle time by cause\n"
        "        cpu       CPU time by layer\n"
        "        ranks     least, median and most across ranks\n"
        "        collectives  bandwidth and waiting by group, operation and size; also\n"
        "                  collective_ranks (who waits for whom) and collective_calls\n"
        "        counters  each sampled counter's least, mean and most\n"
        "        dcgm      each GPU's utilization, memory, power, clock, throttling and links\n"
        "        rdma      each RDMA port's traffic, requests, errors and congestion\n"
        "        osrt      blocking libc and pthread calls; suspended: why threads waited\n"
        "        net       each TCP connection's bytes and retransmits\n"
        "        threads   each thread's running, runnable and blocked time\n"
        "        scheduling  each process's cores, throttling and resident memory\n"
        "      of a store: load (each process's CPU, GPU and steps), python, native, kernels\n"
        "      (estimates), steps, dcgm, incidents\n"
        "      of a snapshot: fragmentation, segments, blocks, block_stacks\n"
        "      of imported files: gpu_ranges, categories, repairs\n"
        "      or by nsys's name: cuda_gpu_kern_sum, cuda_gpu_kern_gb_sum, cuda_gpu_sum,\n"
        "      cuda_gpu_mem_time_sum, cuda_gpu_mem_size_sum, cuda_kern_exec_sum, cuda_api_sum,\n"
        "      cuda_gpu_trace, cuda_api_trace, nvtx_sum, nvtx_gpu_proj_sum, nvtx_kern_sum\n"
        "  --full  all columns and rows, and full names, however wide\n"
        "  --json  an array of objects; times are microseconds, unknowns null\n"
        "  --csv   the same fields, with a header line\n\n" PART_HELP
        "example: gputap stats train.tap -r kernels --csv > kernels.csv\n",
    .run = run_stats,
};
