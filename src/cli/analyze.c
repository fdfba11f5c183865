#include "analysis/rules/findings.h"
#include "base/render.h"
#include "cli/traces.h"

enum {
    OPTION_JSON = 256,
    OPTION_CSV,
};

static struct error *bad_rule(const char *name)
{
    SCOPED(buffer) struct buffer names = {0};
    findings_list_rules(&names);
    return error_new(ERROR_USAGE, "unknown rule '%s'; choose one of %s", name,
                     buffer_string(&names));
}

static struct error *print_findings(const struct trace *trace, const char *rule, int format)
{
    SCOPED(table) struct table *findings = NULL;
    struct error *error = findings_of_rule(trace, rule, &findings);
    if (error)
        return error;
    cli_warn_if_partial(trace);
    SCOPED(buffer) struct buffer text = {0};
    if (format == OPTION_JSON)
        render_json(findings, &text);
    else if (format == OPTION_CSV)
        render_csv(findings, &text);
    else if (findings->rows.count)
        findings_render(findings, cli_screen_width(), &text);
    else if (trace->store)
        buffer_text(&text,
                    "No findings: a store has those of its incidents. 'gputap report' shows its "
                    "load, and\n'gputap diff' compares two periods of it.\n");
    else
        buffer_text(&text,
                    "No findings. 'gputap report' shows what the trace holds and what it lacks.\n");
    return cli_print(&text);
}

static struct error *run_analyze(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {{"rule", required_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, OPTION_JSON},
                                            {"csv", no_argument, NULL, OPTION_CSV},
                                            {0}};
    const char *rule = NULL;
    struct part_request part = {0};
    int option, format = 0;
    struct error *error;
    while (!(error = cli_next_trace_option(argc, argv, ":r:", options, &part, &option)) &&
           option != -1) {
        if (option == 'r' && rule)
            return error_new(ERROR_USAGE, "-r was given twice; name one rule, or none for all");
        if (option == 'r' && !(rule = findings_rule_named(optarg)))
            return bad_rule(optarg);
        if (option != 'r' && format && format != option)
            return error_new(ERROR_USAGE, "choose --json or --csv, not both");
        if (option != 'r')
            format = option;
    }
    SCOPED(trace) struct trace *trace = NULL;
    if (error || (error = cli_open_traces(argc, argv, &part, &trace)))
        return error;
    cli_point_to_diagnosis(trace, argv + optind, argc - optind);
    return print_findings(trace, rule, format);
}

const struct verb analyze_verb = {
    .name = "analyze",
    .summary = "say what slows a job, where in its code, and what to change",
    .help = "usage: gputap analyze TRACE... [-r RULE] [--json | --csv]\n\n"
            "Lists findings by the time that each loses in a step. No time is counted "
            "twice.\nFor a store, lists its incidents and what their captures found, newest "
            "first.\n" TRACE_HELP "\n"
            "  -r, --rule RULE  one rule alone, however little it finds:\n"
            "        input_pipeline, launch_bound, host_sync, pageable_copy, blocking_copy,\n"
            "        exposed_communication, late_rank, tensor_cores, allocator_churn,\n"
            "        garbage_collection, recompilation, slow_step, loss, grad_norm, gpu_gaps,\n"
            "        gpu_time_util, checkpoint, blocked_host, costly_modules, costly_functions,\n"
            "        unaligned_products, memory_leak, fragmentation, out_of_memory, standstill,\n"
            "        slow_transfer, throttled_clocks, gpu_memory_full, pcie_link, link_errors,\n"
            "        congestion, slow_link, cpu_throttling, cpu_contention, tcp_retransmits;\n"
            "        hang, in a store; nsys's names work too\n"
            "  --json           an array of objects; times are microseconds, unknowns null\n"
            "  --csv            the same fields, with a header line\n\n" PART_HELP
            "example: gputap analyze train.tap\n",
    .run = run_analyze,
};
