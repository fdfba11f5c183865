#include <math.h>

#include "analysis/diff/choice.h"
#include "analysis/diff/screen.h"
#include "analysis/samples/coverage.h"
#include "analysis/samples/period_diff.h"
#include "analysis/steps/list.h"
#include "base/render.h"
#include "cli/traces.h"
#include "cli/values.h"
#include "trace/store/read.h"

#define DEFAULT_ROWS 8

enum {
    OPTION_BASELINE = 256,
    OPTION_COMPARISON,
    OPTION_BASELINE_RANK,
    OPTION_COMPARISON_RANK,
    OPTION_BASELINE_FROM,
    OPTION_BASELINE_TO,
    OPTION_COMPARISON_FROM,
    OPTION_COMPARISON_TO,
    OPTION_RANK,
    OPTION_FAIL_ABOVE,
    OPTION_TOP,
    OPTION_JSON,
    OPTION_CSV,
};

struct diff_options {
    struct diff_choice baseline, comparison;
    double limit; // in percent; infinite if there is no gate
    size_t top;
    int format;
    struct part_request part;
    struct part_edge baseline_from, baseline_to;
};

static struct error *parse_percent(const char *text, double *out)
{
    char *end;
    *out = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*out) || *out < 0)
        return error_new(ERROR_USAGE,
                         "--fail-above takes a percentage from 0, such as 5 or 2.5%%, not '%s'",
                         text);
    return NULL;
}

static struct error *apply_option(int option, struct diff_options *chosen)
{
    struct error *error;
    switch (option) {
    case OPTION_BASELINE:
        return diff_parse_step("--baseline", optarg, &chosen->baseline);
    case OPTION_COMPARISON:
        return diff_parse_step("--comparison", optarg, &chosen->comparison);
    case OPTION_BASELINE_RANK:
        return parse_rank("--baseline-rank", optarg, &chosen->baseline.rank);
    case OPTION_COMPARISON_RANK:
        return parse_rank("--comparison-rank", optarg, &chosen->comparison.rank);
    case OPTION_BASELINE_FROM:
        return part_edge_parse("baseline-from", optarg, &chosen->baseline_from);
    case OPTION_BASELINE_TO:
        return part_edge_parse("baseline-to", optarg, &chosen->baseline_to);
    case OPTION_COMPARISON_FROM:
        return part_request_set(&chosen->part, "from", optarg);
    case OPTION_COMPARISON_TO:
        return part_request_set(&chosen->part, "to", optarg);
    case OPTION_RANK:
        error = parse_rank("--rank", optarg, &chosen->baseline.rank);
        chosen->comparison.rank = chosen->baseline.rank;
        return error;
    case OPTION_FAIL_ABOVE:
        return parse_percent(optarg, &chosen->limit);
    case OPTION_TOP:
        return parse_count("--top", optarg, 1, &chosen->top);
    default:
        if (chosen->format && chosen->format != option)
            return error_new(ERROR_USAGE, "choose --json or --csv, not both");
        chosen->format = option;
        return NULL;
    }
}

static struct error *parse_options(int argc, char **argv, struct diff_options *chosen)
{
    static const struct option options[] = {
        {"baseline", required_argument, NULL, OPTION_BASELINE},
        {"comparison", required_argument, NULL, OPTION_COMPARISON},
        {"baseline-rank", required_argument, NULL, OPTION_BASELINE_RANK},
        {"comparison-rank", required_argument, NULL, OPTION_COMPARISON_RANK},
        {"baseline-from", required_argument, NULL, OPTION_BASELINE_FROM},
        {"baseline-to", required_argument, NULL, OPTION_BASELINE_TO},
        {"comparison-from", required_argument, NULL, OPTION_COMPARISON_FROM},
        {"comparison-to", required_argument, NULL, OPTION_COMPARISON_TO},
        {"rank", required_argument, NULL, OPTION_RANK},
        {"fail-above", required_argument, NULL, OPTION_FAIL_ABOVE},
        {"top", required_argument, NULL, OPTION_TOP},
        {"json", no_argument, NULL, OPTION_JSON},
        {"csv", no_argument, NULL, OPTION_CSV},
        {0}};
    int option;
    struct error *error;
    while (!(error = cli_next_trace_option(argc, argv, ":", options, &chosen->part, &option)) &&
           option != -1)
        if ((error = apply_option(option, chosen)))
            break;
    if (error)
        return error;
    cli_expand_incident(&argc, &argv);
    if (argc - optind != 1 && argc - optind != 2)
        return error_new(ERROR_USAGE, "name one trace, or a baseline and a comparison; for a run "
                                      "with a file for each rank, name its folder");
    chosen->baseline.name = argv[optind];
    chosen->comparison.name = argv[argc - 1];
    return NULL;
}

static struct error *print_diff(const struct diff *diff, const struct trace *comparison,
                                const struct diff_options *options)
{
    SCOPED(buffer) struct buffer text = {0};
    SCOPED(buffer) struct buffer first = {0};
    SCOPED(buffer) struct buffer second = {0};
    struct error *error = NULL;
    if (options->format == OPTION_JSON)
        render_json(diff->rows, &text);
    else if (options->format == OPTION_CSV)
        render_csv(diff->rows, &text);
    else
        error = diff_screen_render(
            (struct diff_screen){diff, comparison, diff_choice_label(&options->baseline, &first),
                                 diff_choice_label(&options->comparison, &second),
                                 cli_terminal_width(), options->top},
            &text);
    return error ? error : cli_print(&text);
}

static bool trips_gate(const char *what, int64_t before, int64_t after, double limit)
{
    if (before <= 0 || 100.0 * (after - before) <= limit * before)
        return false;
    double growth = 100.0 * (after - before) / before;
    cli_say("gputap: %s grew by %.*g%%, above the limit of %g%%", what, growth < 100 ? 3 : 15,
            growth < 100 ? growth : round(growth), limit);
    return true;
}

static bool has_steps(const struct trace *trace)
{
    VECTOR_EACH (parts, &trace->parts)
        if (parts->kinds & KIND_BIT(EVENT_STEP))
            return true;
    return false;
}

/** A gate must not pass because something is missing. NULL, or what is. */
static const char *gate_obstacle(const struct diff *diff, const struct trace *baseline,
                                 const struct trace *comparison)
{
    if (!baseline->events || !comparison->events)
        return "a trace has no events";
    if (!diff->baseline.steps && !(baseline->complete && comparison->complete))
        return "a trace is cut short before the end of a whole step";
    if (!diff->baseline.steps && has_steps(baseline) != has_steps(comparison))
        return "only one trace has steps";
    if (!diff->baseline.gpu != !diff->comparison.gpu)
        return "only one side has GPU work";
    return NULL;
}

static void apply_gate(const struct diff *diff, double limit, enum exit_status *status)
{
    bool by_steps = diff->baseline.steps;
    if (!by_steps)
        cli_say("gputap: not both sides have whole steps, so all that was recorded is compared");
    if (trips_gate(by_steps ? "the step time" : "the recorded window", diff->baseline.duration,
                   diff->comparison.duration, limit))
        *status = EXIT_FAULT_FOUND;
    if (trips_gate("GPU work", diff->baseline.gpu, diff->comparison.gpu, limit))
        *status = EXIT_FAULT_FOUND;
}

static struct error *open_trace(const char *path, const struct part_request *part,
                                struct trace **out)
{
    char *operands[] = {NULL, (char *)path};
    optind = 1;
    struct error *error = cli_open_traces(COUNT_OF(operands), operands, part, out);
    if (!error)
        cli_warn_if_partial(*out);
    return error;
}

static struct error *compare_periods(const struct diff_options *options, enum exit_status *status)
{
    const struct diff_choice *baseline = &options->baseline, *comparison = &options->comparison;
    if (trace_is_history(baseline->trace) != trace_is_history(comparison->trace))
        return error_new(ERROR_USAGE, "a store has samples and a capture has calls; compare two "
                                      "periods of a store, or two captures");
    if (baseline->has_step || comparison->has_step)
        return error_new(ERROR_USAGE, "a store has too few samples of one step; compare periods, "
                                      "with --baseline-from, --baseline-to, --from and --to");
    SCOPED(period_diff) struct period_diff diff = {0};
    SCOPED(buffer) struct buffer text = {0};
    struct error *error =
        period_diff_compare(diff_side_of(baseline), diff_side_of(comparison), &diff);
    if (error)
        return error;
    cli_tell_damage_met(baseline->trace);
    cli_tell_damage_met(comparison->trace);
    if (options->format)
        (options->format == OPTION_JSON ? render_json : render_csv)(diff.rows, &text);
    else
        period_diff_render(&diff, cli_terminal_width(), options->top, &text);
    if ((error = cli_print(&text)) || !isfinite(options->limit))
        return error;
    if (!diff.by_steps)
        return error_new(ERROR_FAILED,
                         "--fail-above cannot judge: not both periods have steps; choose others");
    if (trips_gate("the step time", diff.sides[0].step, diff.sides[1].step, options->limit))
        *status = EXIT_FAULT_FOUND;
    if (trips_gate("estimated GPU work", diff.sides[0].gpu, diff.sides[1].gpu, options->limit))
        *status = EXIT_FAULT_FOUND;
    return NULL;
}

/** Without a baseline, a period of a store is compared with as long a one just before it. */
static struct error *open_periods(const struct diff_options *options, struct trace **first,
                                  struct trace **second)
{
    struct part_request earlier = options->part, later = options->part;
    if (!later.from.text) {
        SCOPED(trace) struct trace *all = NULL;
        struct error *error = store_read_part(options->baseline.name, &later, &all);
        if (error)
            return error;
        later.from = part_edge_at(all->window.start + (all->window.end - all->window.start) / 2);
        later.to = part_edge_at(all->window.end);
    }
    SCOPED(error) struct error *error = open_trace(options->comparison.name, &later, second);
    if (error)
        return TAKE(error);
    struct trace_window window = (*second)->window;
    earlier.from = part_edge_at(window.start - (window.end - window.start));
    earlier.to = part_edge_at(window.start);
    error = open_trace(options->baseline.name, &earlier, first);
    return error ? error_new(error->code,
                             "no baseline before that period: %s; choose one with "
                             "--baseline-from and --baseline-to",
                             error->message)
                 : NULL;
}

/** *second stays NULL if both sides are in the first. */
static struct error *open_sides(const struct diff_options *options, struct trace **first,
                                struct trace **second)
{
    const struct diff_choice *baseline = &options->baseline, *comparison = &options->comparison;
    bool has_range = options->baseline_from.text || options->baseline_to.text;
    bool is_one = comparison->name == baseline->name;
    if (is_one && !has_range && baseline->rank == comparison->rank && store_is_at(baseline->name))
        return open_periods(options, first, second);
    struct part_request earlier = options->part, later = options->part;
    if (has_range) {
        earlier.from = options->baseline_from;
        earlier.to = options->baseline_to;
    }
    // Where only one of the two inner edges is given, the periods meet there.
    if (has_range && is_one && !later.from.text && !later.to.text)
        later.from = earlier.to;
    if (has_range && is_one && !earlier.to.text)
        earlier.to = later.from;
    struct error *error = open_trace(baseline->name, &earlier, first);
    return error || (is_one && !has_range) ? error : open_trace(comparison->name, &later, second);
}

static struct error *run_diff(int argc, char **argv, enum exit_status *status)
{
    struct diff_choice unset = diff_choice_of(NULL);
    struct diff_options options = {unset, unset, .limit = INFINITY, .top = DEFAULT_ROWS};
    struct diff_choice *baseline = &options.baseline, *comparison = &options.comparison;
    SCOPED(trace) struct trace *first = NULL;
    SCOPED(trace) struct trace *second = NULL;
    struct error *error = parse_options(argc, argv, &options);
    if (error || (error = open_sides(&options, &first, &second)))
        return error;

    const struct trace *later = second ? second : first;
    baseline->trace = first;
    comparison->trace = later;
    if (trace_is_history(first) || trace_is_history(later))
        return compare_periods(&options, status);
    SCOPED(diff) struct diff diff = {0};
    if ((error = diff_compare_choices(baseline, comparison, &diff)) ||
        (error = print_diff(&diff, later, &options)))
        return error;
    const char *obstacle = isfinite(options.limit) ? gate_obstacle(&diff, first, later) : NULL;
    if (obstacle)
        return error_new(ERROR_FAILED, "--fail-above cannot judge: %s; record both sides alike",
                         obstacle);
    apply_gate(&diff, options.limit, status);
    return NULL;
}

const struct verb diff_verb = {
    .name = "diff",
    .summary = "find what makes one step, rank or run slower than another",
    .help = "usage: gputap diff TRACE [TRACE] [options]\n\n"
            "Two traces are compared by their mean step. Within one, the slowest step is compared\n"
            "with the median one, unless you choose steps or ranks. A TRACE may be a folder of\n"
            "ranks. In a store, the period of --from and --to is compared with the one before it,\n"
            "and without them the second half with the first.\n\n"
            "  --baseline-from TIME, --baseline-to TIME  the baseline's own period\n"
            "  --comparison-from TIME, --comparison-to TIME  the same as --from and --to\n"
            "  --baseline STEP, --comparison STEP\n"
            "  --baseline-rank N, --comparison-rank N\n"
            "  --rank N              only this rank, on both sides\n"
            "  --fail-above PERCENT  exit with 3 if the step time or the GPU work grew by more\n"
            "  --top N               rows of each kind to show as text (8)\n"
            "  --json                every row, the root cause first; times are microseconds\n"
            "  --csv                 the same fields, with a header line\n\n" PART_HELP
            "example: gputap diff main.tap branch.tap --fail-above 5\n",
    .run = run_diff,
};
