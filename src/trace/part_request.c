#include "trace/part_request.h"

#include <math.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "trace/kinds.h"
#include "trace/times.h"
#include "trace/wall_time.h"

#define DIGITS "0123456789"

const struct part_source part_sources[] = {
    {"gpu", API_KINDS | LAUNCHED_KINDS},
    {"torch", OPERATOR_KINDS},
    {"pystack", PYTHON_KINDS},
    {"steps", KIND_BIT(EVENT_STEP)},
    {"nvtx", KIND_BIT(EVENT_RANGE) | KIND_BIT(EVENT_MARK)},
    {"memory", KIND_BIT(EVENT_ALLOCATION)},
    {"shapes", 0},
    {"dcgm", 0},
    {"rdma", 0},
    {"net", 0},
    {"cpu", 0},
    {"snapshot", KIND_BIT(EVENT_SNAPSHOT)},
    {"comm", KIND_BIT(EVENT_COLLECTIVE)},
    {"osrt", KIND_BIT(EVENT_OS_CALL)},
    {"heap", KIND_BIT(EVENT_HEAP)},
    {"host_memory", 0},
    {0},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/** What follows the number, or NULL if the text does not begin with a decimal one. */
static const char *scan_number(const char *text, double *out)
{
    char *end;
    text = skip_spaces(text);
    *out = strtod(text, &end);
    bool is_decimal = strspn(text, DIGITS ".") && end <= text + strspn(text, DIGITS ".eE+-");
    return is_decimal && end > text && isfinite(*out) ? skip_spaces(end) : NULL;
}

/** What follows a length of time, or NULL. */
static const char *scan_length(const char *text, double *out)
{
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"", SECOND},         {"ns", 1},
                 {"us", 1000},         {"µs", 1000},
                 {"ms", MILLISECOND},  {"s", SECOND},
                 {"second", SECOND},   {"m", 60 * SECOND},
                 {"min", 60 * SECOND}, {"minute", 60 * SECOND},
                 {"h", 3600 * SECOND}, {"hour", 3600 * SECOND},
                 {"d", DAY},           {"day", DAY}};
    const char *unit = scan_number(text, out);
    size_t size = unit ? strcspn(unit, " ") : 0;
    size_t singular = size > 3 && unit[size - 1] == 's' ? size - 1 : size;
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) != singular || strncmp(unit, units[i].name, singular) != 0)
            continue;
        *out *= units[i].size;
        return skip_spaces(unit + size);
    }
    return NULL;
}

/** now, now-1h, -1h or "1h ago". */
static bool scan_ago(const char *text, double *length)
{
    *length = 0;
    if (strncmp(text, "now", 3) == 0 && !*(text = skip_spaces(text + 3)))
        return true;
    const char *rest = scan_length(text + (*text == '-'), length);
    return rest && strcmp(rest, *text == '-' ? "" : "ago") == 0;
}

struct error *part_edge_parse(const char *option, const char *text, struct part_edge *edge)
{
    int64_t now = clock_read(CLOCK_REALTIME), instant;
    double number;
    const char *rest;
    if ((rest = scan_number(text, &number)) && strcmp(rest, "%") == 0 && number <= 100)
        *edge = (struct part_edge){text, EDGE_PERCENT, number, 0};
    else if ((rest = scan_length(text, &number)) && !*rest)
        *edge = (struct part_edge){text, EDGE_OFFSET, number, 0};
    else if (scan_ago(text, &number))
        *edge = (struct part_edge){text, EDGE_AGO, 0, now - (int64_t)MIN(number, (double)now)};
    else if (wall_time_parse(text, now, &instant))
        *edge = (struct part_edge){text, wall_time_has_date(text) ? EDGE_CLOCK : EDGE_TIME_OF_DAY,
                                   0, instant};
    else
        return error_new(
            ERROR_USAGE,
            "--%s takes a time from the start of the recording, such as 250us, 500ms or "
            "2s, a percentage up to 100%%, or a clock time, such as 03:00, "
            "'2026-12-30 03:00', now or -1h, not '%s'",
            option, text);
    return NULL;
}

/** Its latest occurrence up to `end`; but if that is before `start`, the next if that is nearer. */
static int64_t occurrence_of(const char *time_of_day, int64_t start, int64_t end)
{
    int64_t latest = 0, next = 0;
    wall_time_parse(time_of_day, end, &latest);
    wall_time_parse(time_of_day, latest + DAY + DAY / 2, &next);
    return latest < start && next - end < start - latest ? next : latest;
}

static void fix_edge(struct part_edge *edge, int64_t start, int64_t end)
{
    double offset = edge->kind == EDGE_PERCENT ? edge->value / 100 * (end - start) : edge->value;
    if (edge->kind == EDGE_TIME_OF_DAY)
        edge->instant = occurrence_of(edge->text, start, end);
    else if (edge->kind == EDGE_OFFSET || edge->kind == EDGE_PERCENT)
        edge->instant = time_add(start, MIN(offset + 0.5, 0x1p62));
    if (edge->text)
        edge->kind = EDGE_CLOCK;
}

void part_request_fix(struct part_request *request, int64_t start, int64_t end)
{
    struct part_edge *from = &request->from, *to = &request->to;
    bool follows = to->kind == EDGE_TIME_OF_DAY &&
                   (from->kind == EDGE_TIME_OF_DAY || from->kind == EDGE_CLOCK);
    bool precedes = from->kind == EDGE_TIME_OF_DAY && to->kind == EDGE_CLOCK;
    fix_edge(from, start, precedes ? to->instant : end);
    if (follows)
        fix_edge(to, from->instant, time_add(from->instant, DAY - 1));
    else
        fix_edge(to, start, end);
}

static struct error *parse_percent(const char *text, struct part_request *request)
{
    double number;
    const char *suffix = scan_number(text, &number);
    if (!suffix || (*suffix && strcmp(suffix, "%") != 0) || number <= 0 || number > 100)
        return error_new(ERROR_USAGE, "--percent takes a number above 0 and up to 100, not '%s'",
                         text);
    request->from = (struct part_edge){"0", EDGE_PERCENT, 0, 0};
    request->to = (struct part_edge){text, EDGE_PERCENT, number, 0};
    return NULL;
}

static bool scan_rank(const char **at, int64_t *rank)
{
    char *end;
    const char *digits = skip_spaces(*at);
    *rank = strtoll(digits, &end, 10);
    *at = skip_spaces(end);
    return strspn(digits, DIGITS) && *rank <= INT32_MAX;
}

bool ranks_next(const char **list, struct rank_range *range)
{
    const char *at = *list;
    if (!scan_rank(&at, &range->first))
        return false;
    range->last = range->first;
    if (*at == '-') {
        at++;
        if (!scan_rank(&at, &range->last))
            return false;
    }
    if (range->last < range->first || (*at && *at != ','))
        return false;
    *list = skip_spaces(at + (*at == ','));
    return true;
}

bool ranks_have(const char *list, int64_t rank)
{
    for (struct rank_range range; ranks_next(&list, &range);)
        if (range.first <= rank && rank <= range.last)
            return true;
    return false;
}

static struct error *parse_list(const char *option, const char *what, const char *example,
                                const char *text, const char **list)
{
    if (*list)
        return error_new(ERROR_USAGE, "--%s was given twice; list them at once, as in %s", option,
                         example);
    const char *rest = text;
    while (ranks_next(&rest, &(struct rank_range){0}))
        continue;
    if (*rest || rest == text)
        return error_new(ERROR_USAGE, "--%s takes %s, such as %s, not '%s'", option, what, example,
                         text);
    *list = text;
    return NULL;
}

static bool is_named(const char *name, const char *word, size_t size)
{
    return strlen(name) == size && strncasecmp(name, word, size) == 0;
}

static struct error *unknown_source(const char *word, size_t size)
{
    SCOPED(buffer) struct buffer names = {0};
    for (const struct part_source *source = part_sources; source->name; source++)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", source->name);
    return error_new(ERROR_USAGE, "unknown source '%.*s'; --without takes any of %s", (int)size,
                     word, buffer_string(&names));
}

static struct error *parse_sources(const char *text, struct part_request *request)
{
    do {
        text += strspn(text, ", ");
        size_t size = strcspn(text, ", ");
        const struct part_source *source = part_sources;
        // cuda stands for gpu, the first, as in attach.
        while (source->name && !is_named(source->name, text, size) && !is_named("cuda", text, size))
            source++;
        if (!source->name)
            return unknown_source(text, size);
        request->without |= 1 << (source - part_sources);
        text += size;
    } while (text[strspn(text, ", ")]);
    return NULL;
}

static struct error *parse_peak(const char *option, const char *text, double *peak)
{
    const char *suffix = scan_number(text, peak);
    if (!suffix || *suffix || *peak <= 0)
        return error_new(ERROR_USAGE, "--%s takes a number above 0, such as 312, not '%s'", option,
                         text);
    return NULL;
}

struct error *part_request_set(struct part_request *request, const char *option, const char *text)
{
    if (strcmp(option, "peak-tflops") == 0)
        return parse_peak(option, text, &request->peak.tflops);
    if (strcmp(option, "peak-gbps") == 0)
        return parse_peak(option, text, &request->peak.gbps);
    if (strcmp(option, "ranks") == 0)
        return parse_list(option, "ranks and ranges", "0-3,7", text, &request->ranks);
    if (strcmp(option, "pid") == 0)
        return parse_list(option, "process ids", "4242,4250", text, &request->pids);
    if (strcmp(option, "without") == 0)
        return parse_sources(text, request);

    bool is_percent = strcmp(option, "percent") == 0;
    struct part_edge *from = &request->from, *to = &request->to;
    struct part_edge *edge = strcmp(option, "from") == 0 ? from : to;
    if (edge->text || (is_percent && from->text))
        return error_new(ERROR_USAGE, "give one time range: --percent alone, or --from and --to, "
                                      "which take percentages too");
    struct error *error =
        is_percent ? parse_percent(text, request) : part_edge_parse(option, text, edge);
    if (!error && to->text && !to->value && !to->instant)
        return error_new(ERROR_USAGE, "--to %s leaves nothing; name a later time", to->text);
    if (!error && from->text && to->text && from->kind == to->kind &&
        from->kind != EDGE_TIME_OF_DAY && from->value >= to->value && from->instant >= to->instant)
        return error_new(ERROR_USAGE, "--from %s is not before --to %s", from->text, to->text);
    return error;
}
