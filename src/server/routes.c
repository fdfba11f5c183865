#include "server/routes.h"

#include <event2/http.h>

#include "analysis/analysis.h"
#include "analysis/rules/findings.h"
#include "base/print.h"
#include "base/render.h"
#include "base/words.h"
#include "server/shelf.h"
#include "server/stored.h"

void answer_with_error(const char *message, struct buffer *out)
{
    buffer_text(out, "{\"error\": ");
    print_json_text(out, message);
    buffer_text(out, "}\n");
}

int answer_status_of(const struct error *error)
{
    return error->code == ERROR_USAGE       ? HTTP_BADREQUEST
           : error->code == ERROR_NOT_FOUND ? HTTP_NOTFOUND
           : error->code == ERROR_BUSY      ? HTTP_SERVUNAVAIL
                                            : HTTP_INTERNAL;
}

const char *answer_type_for(const struct request *request)
{
    return request_wants_csv(request) ? "text/csv; charset=utf-8" : "application/json";
}

void answer_with_table(const struct request *request, const struct table *table, struct buffer *out)
{
    (request_wants_csv(request) ? render_csv : render_json)(table, out);
}

static struct error *answer_status(struct viewing *viewing, const struct request *request,
                                   struct buffer *out)
{
    (void)request;
    viewing_status(viewing, NULL, out);
    return NULL;
}

static struct error *answer_summary(struct viewing *viewing, const struct request *request,
                                    struct buffer *out)
{
    SCOPED(table) struct table *summary = NULL;
    struct error *error = summary_table(viewing_shown(viewing, request)->trace, &summary);
    if (!error)
        render_json_object(summary, out);
    return error;
}

static struct error *answer_stats(struct viewing *viewing, const struct request *request,
                                  struct buffer *out)
{
    const struct report *report = report_find(request_text(request, "report") ?: "?");
    if (!report)
        return error_new(ERROR_USAGE, "name a report, such as report=kernels; "
                                      "'gputap stats --help' lists them");
    SCOPED(table) struct table *table = NULL;
    struct error *error = report->run(viewing_shown(viewing, request)->trace, &table);
    if (!error)
        answer_with_table(request, table, out);
    return error;
}

static struct error *answer_findings(struct viewing *viewing, const struct request *request,
                                     struct buffer *out)
{
    SCOPED(table) struct table *findings = NULL;
    struct error *error = findings_table(viewing_shown(viewing, request)->trace, &findings);
    if (!error)
        answer_with_table(request, findings, out);
    return error;
}

static const struct route routes[] = {
    {"status", "", ROUTE_INSTANT, answer_status},
    {"summary", "", ROUTE_ANALYSIS, answer_summary},
    {"stats", "report format", ROUTE_ANALYSIS, answer_stats},
    {"findings", "format", ROUTE_ANALYSIS, answer_findings},
    {"diagnosis", "", ROUTE_ANALYSIS, answer_diagnosis},
    {"diff", "baseline comparison baseline_rank comparison_rank baseline_run comparison_run format",
     ROUTE_ANALYSIS, answer_diff},
    {"flame", "measure step rank baseline_step baseline_rank baseline_run format", ROUTE_ANALYSIS,
     answer_flame},
    {"query", "format", ROUTE_QUERY, answer_query},
    {"timeline/layout", "", ROUTE_QUICK, answer_layout},
    {"timeline/tiles", "level index count lanes", ROUTE_QUICK, answer_tiles},
    {"timeline/event", "lane row at_us within_us", ROUTE_QUICK, answer_event},
    {"timeline/arrows", "from_us to_us lanes", ROUTE_QUICK, answer_arrows},
    {"timeline/area", "from_us to_us lanes format", ROUTE_SCAN, answer_area},
    {"timeline/search", "text at_us lane row", ROUTE_QUICK, answer_search},
    {"history", "", ROUTE_STORE, answer_history},
    {"history/heat", "process from_us to_us columns", ROUTE_HEAT, answer_heat},
    {"history/flame", "process measure from_us to_us baseline_from_us baseline_to_us format",
     ROUTE_STORE_FLAME, answer_history_flame},
    {"history/incident", "id", ROUTE_STORE, answer_incident},
    {"history/run", "process from_us to_us", ROUTE_STORE, answer_range_run},
};

static struct error *check_parameters(const struct route *route, const struct request *request)
{
    VECTOR_EACH (parameter, &request->parameters)
        if (strcmp(parameter->name, "run") != 0 &&
            !is_listed(parameter->name, strlen(parameter->name), route->parameters))
            return error_new(ERROR_USAGE, "%s has no parameter '%s'; it takes: run%s%s",
                             route->name, parameter->name, *route->parameters ? " " : "",
                             route->parameters);
    const char *format = request_text(request, "format");
    if (format && !is_listed(format, strlen(format), "json csv"))
        return error_new(ERROR_USAGE, "format takes json or csv, not '%s'", format);
    return NULL;
}

struct error *route_find(const struct request *request, const struct route **out)
{
    SCOPED(buffer) struct buffer names = {0};
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (strcmp(route->name, request->route) == 0) {
            *out = route;
            return check_parameters(route, request);
        }
        buffer_printf(&names, "%s%s", names.size ? ", " : "", route->name);
    }
    return error_new(ERROR_NOT_FOUND, "there is no route '%s'; choose one of %s", request->route,
                     buffer_string(&names));
}

/** The runs of a store that a request names. */
struct loan {
    struct viewing *viewing;
    size_t runs[3], count;
};

static void scoped_loan(struct loan *loan)
{
    while (loan->count)
        shelf_give_back(loan->viewing, loan->runs[--loan->count]);
}

static struct error *borrow_runs(const struct route *route, const struct request *request,
                                 struct loan *loan)
{
    static const char *const parameters[] = {"run", "baseline_run", "comparison_run"};
    struct viewing *viewing = loan->viewing;
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const struct run *run = viewing_shown(viewing, request);
        struct error *error = viewing_run(viewing, request, parameters[i], &run);
        if (error || (error = shelf_borrow(viewing, run - viewing->runs,
                                           starts_with(route->name, "timeline/"))))
            return error;
        loan->runs[loan->count++] = run - viewing->runs;
    }
    return NULL;
}

static struct error *answer_for_run(const struct route *route, struct viewing *viewing,
                                    const struct request *request, struct buffer *out)
{
    SCOPED(loan) struct loan loan = {.viewing = viewing};
    const struct run *run = viewing_shown(viewing, request);
    struct error *error = viewing_run(viewing, request, "run", &run);
    if (error || (viewing->shelf && (error = borrow_runs(route, request, &loan))))
        return error;
    if (route->class == ROUTE_ANALYSIS && stored_get(run->trace, request->key_in_run, out))
        return NULL;
    return route->answer(viewing, request, out);
}

struct error *route_answer(const struct route *route, struct viewing *viewing,
                           const struct request *request, struct buffer *out)
{
    bool is_of_store = route_class_is_of_store(route->class);
    if (is_of_store && !viewing->history)
        return error_new(ERROR_NOT_FOUND, "only a store has a history; give 'gputap view' the "
                                          "folder of 'gputap watch --store', and nothing else");
    struct error *error = is_of_store || route->class == ROUTE_INSTANT
                              ? route->answer(viewing, request, out)
                              : answer_for_run(route, viewing, request, out);
    return !error && out->failed ? error_no_memory() : error;
}

struct error *route_ask(struct viewing *viewing, const char *target, struct buffer *out)
{
    SCOPED(request) struct request *request = NULL;
    const struct route *route;
    struct error *error = request_parse(target, &request);
    if (error || (error = route_find(request, &route)))
        return error;
    return route_answer(route, viewing, request, out);
}
