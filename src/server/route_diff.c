#include "analysis/diff/choice.h"
#include "analysis/places.h"
#include "base/render.h"
#include "server/routes.h"

static struct error *read_choice(const struct request *request, const char *step, const char *rank,
                                 struct diff_choice *choice)
{
    const char *text = request_text(request, step);
    struct error *error = text ? diff_parse_step(step, text, choice) : NULL;
    return error ? error : request_rank(request, rank, &choice->rank);
}

static void print_row(const struct column *columns, size_t count, const struct cell *cells,
                      struct buffer *out)
{
    SCOPED(table) struct table *table = table_new(columns, count);
    table_add(table, cells);
    if (!table || table->failed)
        out->failed = true;
    else
        render_json_object(table, out);
}

static void print_side(const struct diff_choice *choice, struct diff_totals totals,
                       struct buffer *out)
{
    static const struct column columns[] = {
        {"label", NULL}, {"step", NULL},        {"rank", NULL},   {"steps", NULL},
        {"ranks", NULL}, {"duration_us", NULL}, {"gpu_us", NULL},
    };
    SCOPED(buffer) struct buffer label = {0};
    const struct cell cells[] = {
        cell_text(diff_choice_label(choice, &label)),
        cell_if(choice->has_step, cell_id(choice->step)),
        cell_id(choice->rank),
        cell_count(totals.steps),
        cell_count(totals.ranks),
        cell_time(totals.duration),
        cell_time(totals.gpu),
    };
    print_row(columns, COUNT_OF(columns), cells, out);
}

static void print_cause(const struct diff *diff, const struct trace *comparison, struct buffer *out)
{
    static const struct column columns[] = {
        {"name", NULL}, {"kind", NULL},     {"growth_us", NULL},
        {"rank", NULL}, {"location", NULL}, {"waits", NULL},
    };
    const struct diff_cause *cause = &diff->cause;
    if (!cause->found) {
        buffer_text(out, "null");
        return;
    }
    SCOPED(buffer) struct buffer scratch = {0};
    const struct symbol *place = &comparison->symbols.items[cause->place];
    const struct cell cells[] = {
        table_cell(diff->rows, 0, "name"),
        table_cell(diff->rows, 0, "kind"),
        cell_time(cause->growth),
        cell_id(cause->rank),
        cell_text(cause->place ? place_in_full(place, &scratch) : NULL),
        cell_bool(cause->waits),
    };
    print_row(columns, COUNT_OF(columns), cells, out);
}

struct error *answer_diff(struct viewing *viewing, const struct request *request,
                          struct buffer *out)
{
    const struct run *earlier = viewing_shown(viewing, request), *later = earlier;
    struct error *error = viewing_run(viewing, request, "baseline_run", &earlier);
    if (error || (error = viewing_run(viewing, request, "comparison_run", &later)))
        return error;
    struct diff_choice before = diff_choice_of(earlier->name), after = diff_choice_of(later->name);
    before.trace = earlier->trace;
    after.trace = later->trace;
    if ((error = read_choice(request, "baseline", "baseline_rank", &before)) ||
        (error = read_choice(request, "comparison", "comparison_rank", &after)))
        return error;

    SCOPED(diff) struct diff diff = {0};
    if ((error = diff_compare_choices(&before, &after, &diff)))
        return error;
    if (request_wants_csv(request)) {
        render_csv(diff.rows, out);
        return NULL;
    }
    buffer_text(out, "{\"baseline\": ");
    print_side(&before, diff.baseline, out);
    buffer_text(out, ", \"comparison\": ");
    print_side(&after, diff.comparison, out);
    buffer_text(out, ", \"cause\": ");
    print_cause(&diff, after.trace, out);
    buffer_text(out, ", \"rows\": ");
    render_json(diff.rows, out);
    buffer_text(out, "}\n");
    return NULL;
}
