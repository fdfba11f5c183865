#include "cli/report.h"

#include "analysis/analysis.h"
#include "analysis/summary/screen.h"
#include "base/new_file.h"
#include "base/render.h"
#include "cli/page_file.h"
#include "cli/progress.h"
#include "cli/runs.h"
#include "cli/values.h"
#include "server/prepare.h"
#include "server/shelf.h"
#include "trace/store/read.h"

#define LARGEST_PAGE_MB 200

enum {
    OPTION_JSON = 256,
    OPTION_HTML,
    OPTION_MAX_SIZE,
};

struct report_options {
    bool json, force;
    const char *html;
    size_t max_size;
    struct part_request part;
};

static struct error *print_screen(const struct trace *trace, struct overview *overview)
{
    SCOPED(buffer) struct buffer text = {0};
    struct error *error = screen_render_overview(trace, overview, cli_screen_width(), &text);
    return error ? error : cli_print(&text);
}

static struct error *print_json(const struct trace *trace)
{
    SCOPED(table) struct table *summary = NULL;
    struct error *error = summary_table(trace, &summary);
    if (error)
        return error;
    SCOPED(buffer) struct buffer text = {0};
    render_json_object(summary, &text);
    return cli_print(&text);
}

struct error *report_on_capture(const char *path)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open(&path, 1, &trace);
    if (error)
        return error;
    SCOPED(overview) struct overview overview = {0};
    struct preparation preparation = {0};
    preparation_begin(trace, &overview, &preparation);
    error = print_screen(trace, &overview);
    fflush(stdout);
    cli_tell_unprepared(preparation_finish(&preparation));
    return error;
}

static struct error *write_history(const char *store, const struct report_options *options)
{
    struct viewing viewing = {.name = store, .is_for_saving = true};
    struct error *error = shelf_open(store, &options->part, &viewing);
    error = error ?: shelf_borrow(&viewing, 0, false);
    if (!error && trace_has_file(viewing.runs->trace, options->html))
        error = error_new(ERROR_FAILED, "'%s' is part of the store; give --html another name",
                          options->html);
    error = error ?: page_file_save(&viewing, options->html, options->force, options->max_size);
    shelf_close(&viewing);
    return error;
}

static struct error *open_store(const char *folder, const struct part_request *part,
                                struct runs *runs)
{
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(memory) char *name = strdup(folder);
    if (!name || !vector_reserve(&runs->list, 1))
        return error_no_memory();
    struct error *error = store_read_part(folder, part, &trace);
    if (!error)
        runs->list.items[runs->list.count++] =
            (struct run){.name = TAKE(name), .trace = TAKE(trace)};
    return error;
}

static struct error *write_html(int argc, char **argv, const struct report_options *options)
{
    // A page of a part must not give away the rest of the store.
    const struct part_request *part = &options->part;
    if (cli_names_store(argc, argv) && !part->from.text && !part->to.text && !part->ranks &&
        !part->pids && !part->without)
        return write_history(argv[optind], options);
    const char *path = options->html;
    struct import_progress progress = {.changed = progress_show_import};
    SCOPED(runs) struct runs runs = {0};
    struct error *error = cli_names_store(argc, argv)
                              ? open_store(argv[optind], &options->part, &runs)
                              : cli_open_runs(argc, argv, &options->part, &progress, &runs);
    if (error)
        return error;
    VECTOR_EACH (run, &runs.list)
        if (trace_has_file(run->trace, path))
            return error_new(ERROR_FAILED, "'%s' is the trace itself; give --html another name",
                             path);
    VECTOR_EACH (run, &runs.list)
        cli_tell_of_operands(run->trace);
    SCOPED(memory) char *name = cli_name_paths((const char *const *)argv + optind, argc - optind);
    if (!name)
        return error_no_memory();
    struct viewing viewing = {.name = name, .runs = runs.list.items, .run_count = runs.list.count};
    return page_file_save(&viewing, path, options->force, options->max_size);
}

static struct error *parse_options(int argc, char **argv, struct report_options *chosen)
{
    static const struct option options[] = {{"json", no_argument, NULL, OPTION_JSON},
                                            {"html", required_argument, NULL, OPTION_HTML},
                                            {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
                                            {"force", no_argument, NULL, 'f'},
                                            {0}};
    int option;
    struct error *error = NULL;
    while (!error &&
           !(error = cli_next_trace_option(argc, argv, ":f", options, &chosen->part, &option)) &&
           option != -1) {
        chosen->json |= option == OPTION_JSON;
        chosen->force |= option == 'f';
        if (option == OPTION_HTML)
            chosen->html = optarg;
        if (option == OPTION_MAX_SIZE)
            error = parse_size("--max-size", optarg, LARGEST_PAGE_MB, &chosen->max_size);
    }
    if (error)
        return error;
    if (!chosen->html)
        return chosen->force || chosen->max_size
                   ? error_new(ERROR_USAGE, "-f and --max-size go with --html FILE")
                   : NULL;
    if (chosen->json)
        return error_new(ERROR_USAGE, "choose --json or --html, not both");
    if (!*chosen->html || *chosen->html == '-' || optind == argc)
        return error_new(ERROR_USAGE, "name a trace and the page to write: gputap report train.tap "
                                      "--html train.html");
    return new_file_check(chosen->html, chosen->force); // before the long work
}

static struct error *run_report(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    struct report_options options = {0};
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = parse_options(argc, argv, &options);
    if (error)
        return error;
    if (options.html)
        return write_html(argc, argv, &options);
    if ((error = cli_open_traces(argc, argv, &options.part, &trace)))
        return error;
    cli_point_to_diagnosis(trace, argv + optind, argc - optind);
    SCOPED(overview) struct overview overview = {0};
    error = options.json ? print_json(trace) : print_screen(trace, &overview);
    cli_tell_damage_met(trace);
    return error;
}

const struct verb report_verb = {
    .name = "report",
    .summary = "summarise a trace on one screen, or as a web page to pass on",
    .help = "usage: gputap report TRACE... [--json | --html FILE [-f] [--max-size SIZE]]\n\n"
            "Shows what was recorded, the steps, how busy each GPU was, the costliest kernels,\n"
            "operators and Python functions, and what is missing and why. For a store: its\n"
            "incidents, each process's load and steps, and the hottest functions.\n" TRACE_HELP "\n"
            "  --json           one object; times are microseconds, unknowns null\n"
            "  --html FILE      the pages of 'gputap view' as one file that needs no server\n"
            "  --max-size SIZE  of FILE, which holds as much timeline as fits (20MB)\n"
            "  -f, --force      overwrite FILE\n\n" PART_HELP "example: gputap report train.tap\n",
    .run = run_report,
};
