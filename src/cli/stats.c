#include "analysis/analysis.h"
#include "base/print.h"
#include "base/render.h"
#include "cli/traces.h"

enum {
    OPTION_JSON = 256,
    OPTION_CSV,
};

static struct error *bad_report(const char *name)
{
    SCOPED(buffer) struct buffer names = {0};
    for (const struct report *report = reports; report->name; report++)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", report->name);
    if (!name)
        return error_new(ERROR_USAGE, "choose a report with -r: %s", buffer_string(&names));
    return error_new(ERROR_USAGE, "unknown report '%s'; choose one of %s", name,
                     buffer_string(&names));
}

static void explain_empty(const struct trace *trace, const struct report *report)
{
    SCOPED(buffer) struct buffer why = {0};
    VECTOR_EACH (source, &trace->sources) {
        if (why.size || !*source->reason || strcmp(source->name, report->source) != 0)
            continue;
        buffer_text(&why, ": ");
        print_visible(&why, source->reason);
    }
    if (!why.size && strcmp(report->name, "steps") == 0)
        buffer_text(&why, "; record for longer, or name the step's function with --step-entry");
    fprintf(stderr, "gputap: the trace has no rows for '%s'%s\n", report->name,
            buffer_string(&why));
}

static struct error *print_report(const struct trace *trace, const struct report *report,
                                  int format)
{
    SCOPED(table) struct table *table = NULL;
    struct error *error = report->run(trace, &table);
    if (error)
        return error;
    cli_warn_if_partial(trace);
    if (!table->rows.count)
        explain_empty(trace, report);

    SCOPED(buffer) struct buffer text = {0};
    if (format == OPTION_JSON)
        render_json(table, &text);
    else if (format == OPTION_CSV)
        render_csv(table, &text);
    else
        render_text(table, (struct text_layout){.width = cli_terminal_width()}, &text);
    return cli_print(&text);
}

static struct error *run_stats(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {{"report", required_argument, NULL, 'r'},
                                            {"json", no_argument, NULL, OPTION_JSON},
                                            {"csv", no_argument, NULL, OPTION_CSV},
                                            {0}};
    const char *name = NULL;
    int option, format = 0;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":r:", options, &option)) && option != -1) {
        if (option == 'r' && name)
            return error_new(ERROR_USAGE, "-r was given twice; ask for one report at a time");
        if (option == 'r')
            name = optarg;
        else if (format && format != option)
            return error_new(ERROR_USAGE, "choose --json or --csv, not both");
        else
            format = option;
    }
    if (error)
        return error;
    const struct report *report = name ? report_find(name) : NULL;
    if (!report)
        return bad_report(name);
    SCOPED(trace) struct trace *trace = NULL;
    return (error = cli_open_traces(argc, argv, &trace)) ? error
                                                         : print_report(trace, report, format);
}

const struct verb stats_verb = {
    .name = "stats",
    .summary = "print one table of a trace: kernels, operators, Python functions or steps",
    .help = "usage: gputap stats TRACE... -r REPORT [--json | --csv]\n\n" TRACE_HELP "\n"
            "  -r, --report REPORT\n"
            "        kernels  GPU kernels, with the operator and Python line that launch them\n"
            "        ops      torch operators and record_function ranges\n"
            "        python   Python functions, built-ins, modules and garbage collections\n"
            "        steps    each step's duration, GPU time, input time and loss\n"
            "  --json         an array of objects; times are microseconds, unknowns null\n"
            "  --csv          the same fields, with a header line\n\n"
            "example: gputap stats train.tap -r kernels --csv > kernels.csv\n",
    .run = run_stats,
};
