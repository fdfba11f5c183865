#include <signal.h>

#include "analysis/sql/sql.h"
#include "base/render.h"
#include "cli/traces.h"

#define ROWS_AT_ONCE 10000

enum {
    OPTION_JSON = 256,
    OPTION_CSV,
};

static atomic_bool interrupted;

static void interrupt(int number)
{
    (void)number;
    interrupted = true;
}

static struct error *print_rows(struct query *query, int format)
{
    SCOPED(buffer) struct buffer text = {0};
    for (bool is_first = true, is_last = false; !is_last && !ferror(stdout); is_first = false) {
        SCOPED(table) struct table *rows = NULL;
        struct error *error = query_next(query, ROWS_AT_ONCE, &rows);
        if (error)
            return error;
        is_last = rows->rows.count < ROWS_AT_ONCE;
        text.size = 0;
        if (format == OPTION_JSON)
            render_json_part(rows, is_first, is_last, &text);
        else if (format == OPTION_CSV)
            (is_first ? render_csv : render_csv_rows)(rows, &text);
        else if (is_first && !rows->rows.count)
            cli_say("gputap: the query gave no rows");
        else
            render_text(rows, (struct text_layout){.width = cli_terminal_width()}, &text);
        if ((error = cli_print(&text)))
            return error;
    }
    return NULL;
}

static struct error *run_query(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {
        {"json", no_argument, NULL, OPTION_JSON}, {"csv", no_argument, NULL, OPTION_CSV}, {0}};
    struct part_request part = {0};
    int option, format = 0;
    struct error *error;
    while (!(error = cli_next_trace_option(argc, argv, ":", options, &part, &option)) &&
           option != -1) {
        if (format && format != option)
            return error_new(ERROR_USAGE, "choose --json or --csv, not both");
        format = option;
    }
    if (error)
        return error;
    const char *sql = argv[argc - 1];
    if (argc - optind < 2 || access(sql, F_OK) == 0)
        return error_new(ERROR_USAGE, "name a trace and then a query, in quotes: gputap query "
                                      "train.tap \"SELECT * FROM kernels LIMIT 5\"");
    for (int i = optind; i < argc - 1; i++)
        if (strcasecmp(argv[i], "SELECT") == 0 && access(argv[i], F_OK) != 0)
            return error_new(ERROR_USAGE, "put the whole query in quotes");

    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(query) struct query *query = NULL;
    if ((error = cli_open_traces(argc - 1, argv, &part, &trace)) ||
        (error = query_open(trace, sql, &interrupted, &query)))
        return error;
    cli_warn_if_partial(trace);
    struct sigaction once = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    error = print_rows(query, format);
    cli_tell_damage_met(trace);
    return error;
}

const struct verb query_verb = {
    .name = "query",
    .summary = "run read-only SQL on a trace",
    .help = "usage: gputap query TRACE... SQL [--json | --csv]\n\n" TRACE_HELP
            "SQL is one SELECT in SQLite's dialect. Times are microseconds.\n\n"
            "  tables of events  kernels, copies, api_calls, operators, python_calls, steps,\n"
            "                    os_calls, other_events, and events, which has them all\n"
            "  their columns     id, kind, name, start_us, duration_us, end_us, step, rank, pid,\n"
            "                    process, track, args; \"PRAGMA table_info(kernels)\" lists all\n"
            "                    samples, of a store, with weight_us, estimate_us and stack\n"
            "  other tables      processes, devices, tracks, sources\n\n"
            "  --json  an array of objects\n"
            "  --csv   the same fields, with a header line\n\n" PART_HELP
            "example: gputap query train.tap \\\n"
            "    \"SELECT operator, sum(duration_us) FROM kernels GROUP BY 1 ORDER BY 2 DESC\"\n",
    .run = run_query,
};
