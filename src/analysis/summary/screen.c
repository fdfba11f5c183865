#include "analysis/summary/screen.h"

#include "analysis/analysis.h"
#include "analysis/cells.h"
#include "analysis/heap/tables.h"
#include "analysis/rules/findings.h"
#include "analysis/samples/incident_tables.h"
#include "analysis/samples/tables.h"
#include "analysis/snapshot/tables.h"
#include "analysis/steps/figures.h"
#include "analysis/summary/highlights.h"
#include "analysis/summary/remarks.h"
#include "analysis/view.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/print.h"
#include "trace/part.h"
#include "trace/wall_time.h"

#define INDENT 2
#define TOP_KERNELS 5
#define TOP_CALLS 3
#define LISTED_PROCESSES 4
#define LISTED_DEVICES 8
#define LISTED_PIDS 4
#define LISTED_INCIDENTS 5
#define TOP_SAMPLED 5
#define LONG_START_UP SECOND

struct screen {
    const struct trace *trace;
    size_t width;
    struct buffer *out;
    struct buffer line;     // the paragraph being made
    struct interner spoken; // what has been said, for things that many processes share
};

static void scoped_screen(struct screen *screen)
{
    screen->out->failed |= screen->line.failed;
    buffer_free(&screen->line);
    interner_free(&screen->spoken);
}

static void end_line(struct screen *screen)
{
    struct text_layout layout = {.width = screen->width, .indent = 2 * INDENT};
    render_paragraph(buffer_string(&screen->line), layout, screen->out);
    screen->line.size = 0;
}

static void end_line_unless_said(struct screen *screen)
{
    bool is_new;
    screen->out->failed |= !intern(&screen->spoken, screen->line.data, screen->line.size, &is_new);
    if (is_new)
        end_line(screen);
    screen->line.size = 0;
}

static void show_table(struct screen *screen, const char *title, const struct table *table,
                       const char *headings, size_t max_rows)
{
    if (!table->rows.count)
        return;
    buffer_printf(screen->out, "\n%s", title);
    if (table->rows.count > max_rows) {
        buffer_printf(screen->out, " (%zu of ", max_rows);
        print_grouped(screen->out, table->rows.count);
        buffer_text(screen->out, ")");
    }
    buffer_text(screen->out, "\n");
    render_view(table, headings, (struct text_layout){screen->width, max_rows, INDENT},
                screen->out);
}

static void show_headline(struct screen *screen, const struct table *summary)
{
    struct buffer *line = &screen->line;
    if (screen->trace->part) {
        buffer_printf(line, "Part of the trace: %s", screen->trace->part);
        end_line(screen);
    }
    buffer_text(line, "Recorded ");
    print_duration(line, table_cell(summary, 0, "duration_us").integer);
    buffer_text(line, ": ");
    print_grouped(line, table_cell(summary, 0, "events").integer);
    buffer_text(line, " events, ");
    print_grouped(line, table_cell(summary, 0, "dropped").integer);
    buffer_text(line, " dropped");
    if (!table_cell(summary, 0, "complete").integer)
        buffer_text(line, "; the file is incomplete, and was read up to its last whole chunk");
    end_line(screen);
    if (*table_text(summary, 0, "note")) {
        buffer_printf(line, "Note: %s", table_text(summary, 0, "note"));
        end_line(screen);
    }
}

/** In a whole run, imports can outweigh all the steps. *out is then the rest, and else NULL. */
static struct error *cut_start_up(const struct trace *trace, struct trace **out)
{
    int64_t first = INT64_MAX;
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        if (!(trace->parts.items[id].kinds & KIND_BIT(EVENT_STEP)))
            continue;
        SCOPED(step_figures_list) struct step_figures_list steps = {0};
        struct error *error = step_figures_read(trace, id, &steps);
        if (error)
            return error;
        if (steps.rows.count)
            first = MIN(first, steps.rows.items[0].step->start);
    }
    if (trace->part || first >= trace->window.end)
        return NULL;
    int64_t start_up = first - trace->window.start;
    if (start_up < MAX(LONG_START_UP, (trace->window.end - trace->window.start) / 4))
        return NULL;
    struct part_request rest = {.from = {"the first step", EDGE_OFFSET, (double)start_up, 0}};
    return trace_borrow_part(trace, &rest, out);
}

static void show_start_up(struct screen *screen, const struct trace *rest)
{
    buffer_text(&screen->line, "The times below leave out the ");
    print_duration(&screen->line, rest->window.start - screen->trace->window.start);
    buffer_printf(&screen->line, " before the first step; 'report --to %lldms' shows those",
                  (long long)((rest->window.start - screen->trace->window.start) / MILLISECOND));
    end_line(screen);
}

static void show_processes(struct screen *screen, const struct table *processes)
{
    show_table(screen, "Processes", processes, NULL, LISTED_PROCESSES);
    for (size_t row = 0; row < MIN(processes->rows.count, LISTED_PROCESSES); row++) {
        const char *boundary = table_text(processes, row, "step_boundary");
        if (!*boundary)
            continue;
        buffer_printf(&screen->line, "  Step boundary: %s", boundary);
        end_line_unless_said(screen);
    }
}

static void show_remark(struct screen *screen, const struct table *summary,
                        void (*remark)(const struct table *, struct buffer *))
{
    remark(summary, &screen->line);
    if (screen->line.size)
        end_line(screen);
}

static void show_time(struct screen *screen, const struct table *summary)
{
    show_remark(screen, summary, remark_on_slowdown);
    show_remark(screen, summary, remark_on_engine);
    show_remark(screen, summary, remark_on_steps);
    show_remark(screen, summary, remark_on_cpu);
    show_table(screen, "GPUs", table_cell(summary, 0, "devices").table, DEVICE_HEADINGS,
               LISTED_DEVICES);
    show_remark(screen, summary, remark_on_idle);
    show_remark(screen, summary, remark_on_tensor_cores);
    show_remark(screen, summary, remark_on_skew);
    show_remark(screen, summary, remark_on_ranks);
}

static void show_top(struct screen *screen, const char *title, struct table *table, const char *by,
                     const char *headings, size_t max_rows)
{
    table_sort(table, by, LARGEST_FIRST);
    show_table(screen, title, table, headings, max_rows);
}

static void show_highlights(struct screen *screen, const struct table *highlights)
{
    if (highlights->rows.count)
        buffer_text(screen->out, "\nAlso recorded ('gputap stats -r NAME' has each in full)\n");
    for (size_t row = 0; row < highlights->rows.count; row++) {
        buffer_printf(&screen->line, "  %s: %s", table_text(highlights, row, "report"),
                      table_text(highlights, row, "text"));
        end_line(screen);
    }
}

static bool has_same_fate(const struct table *processes, size_t a, size_t b)
{
    return strcmp(table_text(processes, a, "status"), table_text(processes, b, "status")) == 0 &&
           strcmp(table_text(processes, a, "reason"), table_text(processes, b, "reason")) == 0;
}

/** A process that calls exec has a row for each of its programs. */
static void list_pids(struct buffer *line, const struct table *processes, size_t first, size_t end)
{
    int64_t listed[LISTED_PIDS];
    size_t count = 0, others = 0;
    for (size_t row = first; row < end; row++) {
        int64_t pid = table_cell(processes, row, "pid").integer;
        size_t i = 0;
        while (i < count && listed[i] != pid)
            i++;
        if (i == LISTED_PIDS) {
            others++;
        } else if (i == count) {
            buffer_text(line, count ? ", " : " in PID ");
            print_integer(line, listed[count++] = pid);
        }
    }
    if (others)
        buffer_printf(line, " and %zu more", others);
}

/** Describes the rows from `first` up to `end`, which fared alike, unless they miss nothing. */
static void describe_fate(struct buffer *line, const char *source, const struct table *processes,
                          size_t first, size_t end)
{
    const char *status = table_text(processes, first, "status");
    const char *reason = table_text(processes, first, "reason");
    uint64_t dropped = 0;
    for (size_t row = first; row < end; row++)
        dropped += table_cell(processes, row, "dropped").integer;
    bool recorded = strcmp(status, "recorded") == 0;
    if (recorded && !*reason && !dropped)
        return;

    buffer_printf(line, "  %s: %s", source, recorded ? "partial" : status);
    if (end - first < processes->rows.count)
        list_pids(line, processes, first, end);
    if (dropped) {
        buffer_text(line, ", ");
        print_grouped(line, dropped);
        buffer_text(line, " events dropped");
    }
    if (*reason)
        buffer_printf(line, ": %s", reason);
}

static bool is_unasked(const struct table *sources, size_t row)
{
    return strcmp(table_text(sources, row, "reason"), SOURCE_NOT_ASKED) == 0;
}

static void show_missing(struct screen *screen, const struct table *sources)
{
    const char *title = "\nMissing\n";
    for (size_t row = 0; row < sources->rows.count; row++) {
        if (is_unasked(sources, row))
            continue;
        struct table *processes = table_cell(sources, row, "processes").table;
        table_sort(processes, "reason", SMALLEST_FIRST);
        for (size_t first = 0, end = 0; first < processes->rows.count; first = end) {
            while (end < processes->rows.count && has_same_fate(processes, first, end))
                end++;
            describe_fate(&screen->line, table_text(sources, row, "name"), processes, first, end);
            if (!screen->line.size)
                continue;
            buffer_text(screen->out, title);
            title = "";
            end_line(screen);
        }
    }
    for (size_t row = 0; row < sources->rows.count; row++)
        if (is_unasked(sources, row))
            buffer_printf(&screen->line, "%s%s", screen->line.size ? ", " : "  off (add to -t): ",
                          table_text(sources, row, "name"));
    if (screen->line.size) {
        buffer_text(screen->out, title);
        end_line(screen);
    }
}

static void show_period(struct screen *screen)
{
    const struct trace *trace = screen->trace;
    struct buffer *line = &screen->line;
    buffer_printf(line, "History of %s, ",
                  trace->hosts.count ? trace->hosts.items[0].name : "no host");
    print_wall_period(line, cell_instant(trace, trace->window.start).integer,
                      cell_instant(trace, trace->window.end).integer);
    buffer_text(line, " (");
    print_long_duration(line, trace->window.end - trace->window.start);
    buffer_text(line, "): ");
    print_grouped(line, trace->events);
    buffer_text(line, " events, ");
    print_grouped(line, trace_dropped(trace));
    buffer_text(line, " dropped");
    if (trace->lost)
        buffer_printf(line, " (%s)", trace->lost_reason);
    if (!trace->complete)
        buffer_text(line, trace->store ? "; some of it is damaged and left out"
                                       : "; some of it is still being written, or is missing");
    end_line(screen);
}

static void show_incidents(struct screen *screen, const struct table *incidents)
{
    size_t count = incidents->rows.count;
    if (count > LISTED_INCIDENTS)
        buffer_printf(screen->out,
                      "\nIncidents (the last %d of %zu; 'gputap stats -r incidents' has all)\n",
                      LISTED_INCIDENTS, count);
    else if (screen->trace->store)
        buffer_text(screen->out, count ? "\nIncidents\n" : "\nIncidents: none\n");
    for (size_t row = 0; row < MIN(count, LISTED_INCIDENTS); row++) {
        buffer_text(&screen->line, "  ");
        print_wall_time(&screen->line, table_cell(incidents, row, "time_us").integer);
        buffer_printf(&screen->line, " %s, PID %lld: %s", table_text(incidents, row, "kind"),
                      (long long)table_cell(incidents, row, "pid").integer,
                      table_text(incidents, row, "title"));
        end_line(screen);
        if (*table_text(incidents, row, "location")) {
            buffer_printf(&screen->line, "    at %s", table_text(incidents, row, "location"));
            end_line(screen);
        }
        buffer_text(screen->out, "    "); // on one line however long, to be copied
        print_visible(screen->out, table_text(incidents, row, "command"));
        buffer_text(screen->out, "\n");
    }
}

static struct error *render_history(const struct trace *trace, size_t width, struct buffer *out)
{
    SCOPED(sampled_profile) struct sampled_profile profile = {0};
    SCOPED(table) struct table *load = NULL;
    SCOPED(table) struct table *python = NULL;
    SCOPED(table) struct table *native = NULL;
    SCOPED(table) struct table *kernels = NULL;
    SCOPED(table) struct table *incidents = NULL;
    SCOPED(table) struct table *highlights = NULL;
    SCOPED(table) struct table *sources = NULL;
    struct error *error = load_table_into(trace, &profile, &load);
    if (error || (error = profile_list_functions(trace, &profile)) ||
        (error = profile_python_table(&profile, &python)) ||
        (error = profile_native_table(&profile, &native)) ||
        (error = profile_kernels_table(&profile, &kernels)) ||
        (error = incidents_table(trace, &incidents)) ||
        (error = highlights_table(trace, &highlights)) || (error = sources_table(trace, &sources)))
        return error;
    SCOPED(screen) struct screen screen = {.trace = trace, .width = width, .out = out};
    show_period(&screen);
    show_incidents(&screen, incidents);
    show_table(&screen, "Processes by CPU time", load,
               "PID,Rank,Role,Watched,CPU seen,Cores,GPU seen,GPU (estimate),Command",
               LISTED_DEVICES);
    struct table *stepping = &(struct table){load->columns, load->column_count, {0}, false, false};
    for (size_t row = 0; row < load->rows.count; row++)
        if (table_cell(load, row, "steps").integer)
            out->failed |= !vector_push(&stepping->rows, load->rows.items[row]);
    show_table(&screen, "Steps", stepping, "PID,Rank,Steps,Median,99%,Slowest,Slowest at",
               LISTED_DEVICES);
    vector_free(&stepping->rows);
    show_top(&screen, "Python by CPU time of its own, with the native code that it calls", python,
             "self_us", "Function,Hottest line,Total,Self,Self share", TOP_SAMPLED);
    show_top(&screen, "Native code by CPU time of its own", native, "self_us",
             "Function,In,Self,Self share,Line", TOP_CALLS);
    show_top(&screen, "Kernels, estimated from the time that was seen", kernels, "total_us",
             "Kernel,Total (estimate),Share,Line", TOP_KERNELS);
    show_highlights(&screen, highlights);
    show_missing(&screen, sources);
    return NULL;
}

static struct error *show_heap(struct screen *screen)
{
    SCOPED(table) struct table *stacks = NULL;
    struct error *error = heap_table(screen->trace, &stacks);
    if (!error)
        show_table(screen, "Heap by stack", stacks,
                   "Rank,PID,Host,At peak,At end,Allocated,Estimate,Where", TOP_SAMPLED);
    return error;
}

/** The functions that only call others would fill a short list. */
static size_t count_busy(const struct table *functions)
{
    size_t count = 0;
    for (size_t row = 0; row < functions->rows.count; row++)
        count += table_cell(functions, row, "self_us").integer > 0;
    return MIN(MAX(count, 1), TOP_SAMPLED);
}

static struct error *show_samples(struct screen *screen, const struct trace *trace)
{
    SCOPED(table) struct table *python = NULL;
    SCOPED(table) struct table *native = NULL;
    struct error *error =
        sampled_python_table(trace, &python) ?: sampled_native_table(trace, &native);
    if (error)
        return error;
    show_top(screen, "Python by sampled time of its own, with the native code that it calls",
             python, "self_us", "Function,Hottest line,Samples,Total,Self,Self share",
             count_busy(python));
    show_top(screen, "Native code by sampled CPU time of its own", native, "self_us",
             "Function,In,Samples,Self,Self share,Line", count_busy(native));
    return NULL;
}

static struct error *show_costliest(struct screen *screen, const struct trace *trace,
                                    struct overview *overview)
{
    show_top(screen, "Kernels by total time", overview->kernels, "total_us",
             "Kernel,Count,Total,Share,Operator,Line", TOP_KERNELS);
    show_top(screen, "Operators by self time", overview->ops, "self_us",
             "Operator,Count,Total,Self,GPU", TOP_CALLS);
    if (!python_is_sampled(trace)) {
        SCOPED(table) struct table *python = NULL;
        struct error *error = working_python_table(trace, &python);
        if (error)
            return error;
        show_top(screen, "Python by self time, without idle threads", python, "self_us", NULL,
                 TOP_CALLS);
    }
    return show_samples(screen, trace);
}

struct error *screen_render_overview(const struct trace *trace, struct overview *overview,
                                     size_t width, struct buffer *out)
{
    if (trace_is_history(trace))
        return render_history(trace, width, out);
    SCOPED(table) struct table *heaps = NULL;
    SCOPED(trace) struct trace *rest = NULL;
    SCOPED(overview) struct overview of_rest = {0};
    struct error *error = overview_fill(trace, overview);
    if (error || (error = fragmentation_table(trace, &heaps)) ||
        (error = cut_start_up(trace, &rest)) || (rest && (error = overview_fill(rest, &of_rest))))
        return error;
    const struct table *summary = overview->summary;
    struct overview *timed = rest ? &of_rest : overview;
    SCOPED(screen) struct screen screen = {.trace = trace, .width = width, .out = out};
    show_headline(&screen, summary);
    if (rest)
        show_start_up(&screen, rest);
    findings_render_lead(table_cell(summary, 0, "findings").table, width, out);
    show_processes(&screen, table_cell(summary, 0, "processes").table);
    show_time(&screen, timed->summary);
    show_table(&screen, "Allocator snapshot", heaps,
               "Rank,File,GPU,Segments,Reserved,Allocated,Stranded,Releasable", LISTED_DEVICES);
    if ((error = show_costliest(&screen, rest ?: trace, timed) ?: show_heap(&screen)))
        return error;
    show_highlights(&screen, table_cell(summary, 0, "highlights").table);
    show_missing(&screen, table_cell(summary, 0, "sources").table);
    return NULL;
}

struct error *screen_render(const struct trace *trace, size_t width, struct buffer *out)
{
    SCOPED(overview) struct overview overview = {0};
    return screen_render_overview(trace, &overview, width, out);
}
