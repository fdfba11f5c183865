// The routes of a store, which docs/internals/api.md describes.
#include "analysis/history/incidents.h"
#include "analysis/timeline/json.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/render.h"
#include "server/routes.h"
#include "server/shelf.h"
#include "trace/store/layout.h"

#define USUAL_COLUMNS 600
#define LONGEST_RUN_HOURS 6

/** Leaves an end as it is if its parameter was not given. */
static struct error *read_range(const struct request *request, const char *from_name,
                                const char *to_name, struct time_range *range)
{
    int64_t from = UNKNOWN, to = UNKNOWN;
    struct error *error =
        request_integer(request, from_name, 0, LATEST_TIME / MICROSECOND, &from)
            ?: request_integer(request, to_name, 0, LATEST_TIME / MICROSECOND, &to);
    if (error)
        return error;
    range->from = from == UNKNOWN ? range->from : from * MICROSECOND;
    range->to = to == UNKNOWN ? range->to : to * MICROSECOND;
    if (range->from >= range->to)
        return error_new(ERROR_USAGE,
                         "%s is not before %s; give microseconds since 1970, the earlier first",
                         from_name, to_name);
    return NULL;
}

static struct error *read_question(struct viewing *viewing, const struct request *request,
                                   struct history_question *out)
{
    *out = (struct history_question){.abandoned = &request->abandoned};
    const char *process = request_text(request, "process");
    if (!process || !process_id_parse(process, &out->process))
        return error_new(ERROR_USAGE, "name a process by the id that 'history' lists, such as "
                                      "process=4242-1767225600000");
    if (!request_text(request, "from_us") || !request_text(request, "to_us")) {
        struct error *error = history_extent(viewing->history, &out->process, &out->range);
        if (error)
            return error;
        out->range.to = MAX(out->range.to, out->range.from + 1);
    }
    return read_range(request, "from_us", "to_us", &out->range);
}

struct error *answer_history(struct viewing *viewing, const struct request *request,
                             struct buffer *out)
{
    (void)request;
    return history_list(viewing->history, out);
}

struct error *answer_heat(struct viewing *viewing, const struct request *request,
                          struct buffer *out)
{
    int64_t columns = USUAL_COLUMNS;
    struct history_question question;
    struct error *error = request_integer(request, "columns", 1, HEAT_MOST_COLUMNS, &columns);
    if (error || (error = read_question(viewing, request, &question)))
        return error;
    return history_heat(viewing->history, question, columns, out);
}

static void put_basis(struct buffer *out, const struct flame_basis *basis)
{
    put_time(out, "observed_us", basis->time.observed);
    put_time(out, "watched_us", basis->time.watched);
    put_integer(out, "samples", (int64_t)basis->samples);
}

static void print_flame(const struct table *rows, const struct flame_basis *basis,
                        bool is_differential, struct buffer *out)
{
    buffer_text(out, "{");
    put_bool(out, "is_estimate",
             basis[0].time.represented > basis[0].time.observed ||
                 basis[1].time.represented > basis[1].time.observed);
    put_basis(out, &basis[0]);
    put_key(out, "baseline");
    buffer_text(out, is_differential ? "{" : "null");
    if (is_differential) {
        put_basis(out, &basis[1]);
        buffer_text(out, "}");
    }
    put_key(out, "rows");
    render_json(rows, out);
    buffer_text(out, "}\n");
}

struct error *answer_history_flame(struct viewing *viewing, const struct request *request,
                                   struct buffer *out)
{
    bool is_differential = request_text(request, "baseline_from_us");
    if (is_differential != (bool)request_text(request, "baseline_to_us"))
        return error_new(ERROR_USAGE, "a baseline has two ends; give both baseline_from_us and "
                                      "baseline_to_us");
    enum measure measure = MEASURE_CPU;
    struct time_range baseline = ALL_TIME;
    struct history_question question;
    struct flame_basis basis[2] = {0};
    SCOPED(table) struct table *rows = NULL;
    struct error *error;
    if ((error = read_measure(request, &measure)) ||
        (error = read_range(request, "baseline_from_us", "baseline_to_us", &baseline)) ||
        (error = read_question(viewing, request, &question)) ||
        (error = history_flame(viewing->history, question, measure,
                               is_differential ? &baseline : NULL, basis, &rows)))
        return error;
    if (request_wants_csv(request))
        render_csv(rows, out);
    else
        print_flame(rows, basis, is_differential, out);
    return NULL;
}

static struct error *put_incident_runs(struct viewing *viewing, const char *id, struct buffer *out)
{
    static const char *const files[] = {"normal.tap", "slow.tap", INCIDENT_EVIDENCE};
    put_key(out, "runs");
    buffer_text(out, "[");
    for (size_t i = 0; i < COUNT_OF(files) && !viewing->is_for_saving; i++) {
        if (!incident_has_file(history_folder(viewing->history), id, files[i]))
            continue;
        size_t run;
        struct error *error = shelf_add_incident_file(viewing, id, files[i], &run);
        if (error)
            return error;
        put_item(out);
        buffer_text(out, "{");
        viewing_run_members(viewing, run, out);
        put_text(out, "file", files[i]);
        buffer_text(out, "}");
    }
    buffer_text(out, "]");
    return NULL;
}

struct error *answer_incident(struct viewing *viewing, const struct request *request,
                              struct buffer *out)
{
    const char *id = request_text(request, "id") ?: "", *folder = history_folder(viewing->history);
    json_auto_t *incident = NULL;
    struct error *error = incident_read(folder, id, &incident);
    if (error)
        return error;
    json_object_del(incident, "folder");
    json_object_del(incident, "runs");
    buffer_text(out, "{");
    json_print(out, incident, JSON_COMPACT | JSON_EMBED);
    put_key(out, "folder");
    buffer_text(out, "\"");
    print_json_escaped(out, folder);
    buffer_printf(out, "/" STORE_INCIDENTS "/%s\"", id);
    error = put_incident_runs(viewing, id, out);
    buffer_text(out, "}\n");
    return error;
}

struct error *answer_range_run(struct viewing *viewing, const struct request *request,
                               struct buffer *out)
{
    struct history_question question;
    struct time_range held;
    struct error *error = read_question(viewing, request, &question)
                              ?: history_extent(viewing->history, &question.process, &held);
    if (error)
        return error;
    // A run must not grow with the store, as its answers are kept.
    struct time_range range = range_overlap(question.range, held);
    if (!range_length(range))
        return error_new(ERROR_NOT_FOUND, "the store has nothing of the process in that range; "
                                          "choose one within its from_us and to_us");
    if (range_length(range) > LONGEST_RUN_HOURS * 3600 * SECOND)
        return error_new(ERROR_USAGE,
                         "the other pages show at most %d hours of a store; choose a shorter range",
                         LONGEST_RUN_HOURS);
    size_t run;
    if ((error = shelf_add_range(viewing, question.process, range, &run)))
        return error;
    buffer_text(out, "{");
    viewing_run_members(viewing, run, out);
    buffer_text(out, "}\n");
    return NULL;
}
