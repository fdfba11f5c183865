#include "analysis/counters/counters.h"

#include <math.h>

#include "base/map.h"
#include "trace/counters.h"
#include "trace/cursor.h"
#include "trace/part.h"

struct reader {
    const struct trace *trace;
    const char *source;
    const struct counter_visitor *visitor;
    counter_list *list;
    struct map numbers; // index + 1, by track and symbol
};

static struct counter_series series_of(const struct trace *trace, const struct event *reading)
{
    const struct arg *id = trace_arg(trace, reading->args, "subject_id", ARG_INTEGER);
    struct counter_series series = {
        .process = trace->tracks.items[reading->track].process,
        .track = reading->track,
        .symbol = reading->symbol,
        .args = reading->args,
        .name = trace->symbols.items[reading->symbol].name,
        .subject = trace_text_arg(trace, reading->args, "subject"),
        .unit = trace_text_arg(trace, reading->args, "unit"),
        .subject_id = id ? id->integer : 0,
        .is_detail = counter_is_detail(trace, reading),
        .start = reading->start,
        .end = reading->start,
        .min = INFINITY,
        .max = -INFINITY,
    };
    size_t size = series.subject ? strlen(series.subject) : 0;
    if (size && strncmp(series.name, series.subject, size) == 0 &&
        strncmp(series.name + size, ": ", 2) == 0)
        series.name += size + 2;
    return series;
}

static bool hold_until(struct reader *reader, size_t index, int64_t time)
{
    struct counter_series *series = &reader->list->items[index];
    int64_t start = series->end;
    if (time <= start)
        return true;
    series->end = time;
    if (isnan(series->last)) {
        series->unknown += time - start;
        return true;
    }
    series->min = fmin(series->min, series->last);
    series->max = fmax(series->max, series->last);
    series->integral += series->last * (double)(time - start) / 1e9;
    const struct counter_visitor *visitor = reader->visitor;
    return !visitor ||
           visitor->visit(visitor->context, reader->list, index, start, time, series->last);
}

static bool add_reading(struct reader *reader, const struct event *reading)
{
    const struct trace_track *track = &reader->trace->tracks.items[reading->track];
    double value = counter_value(reading);
    if (isinf(value) || (reader->source && !track_is_of_source(track, reader->source)))
        return true;
    uint64_t *number = map_slot(&reader->numbers, map_pair(reading->track, reading->symbol));
    if (number && !*number && isnan(value))
        return true;
    if (!number || (!*number && !vector_push(reader->list, series_of(reader->trace, reading))))
        return false;
    *number = *number ?: reader->list->count;
    bool fits = hold_until(reader, *number - 1, reading->start);
    reader->list->items[*number - 1].last = value;
    return fits;
}

/** What was read before a part begins still holds in it. */
static bool add_earlier(void *context, const struct event *reading)
{
    struct reader *reader = context;
    struct event moved = *reading;
    moved.start = reader->trace->window.start;
    return add_reading(reader, &moved);
}

static struct error *read_process(struct reader *reader, uint32_t process)
{
    const struct trace *trace = reader->trace;
    size_t first = reader->list->count;
    struct error *error =
        part_visit_earlier(trace, process, KIND_BIT(EVENT_COUNTER), add_earlier, reader);
    if (error)
        return error;
    SCOPED(cursor)
    struct cursor *readings =
        cursor_open(trace, select_process(trace, process, KIND_BIT(EVENT_COUNTER)));
    for (const struct event *reading; (reading = cursor_next(readings));)
        if (!add_reading(reader, reading))
            return error_no_memory();
    for (size_t i = first; i < reader->list->count; i++) {
        if (!hold_until(reader, i, trace->window.end))
            return error_no_memory();
        struct counter_series *series = &reader->list->items[i];
        if (!counter_time(series))
            series->min = series->max = series->last;
    }
    return cursor_failure(readings);
}

static bool has_readings(const struct trace *trace, uint32_t process, const char *source)
{
    const struct process_parts *parts = &trace->parts.items[process];
    bool has_track = !source;
    VECTOR_EACH (track, &parts->tracks)
        has_track = has_track || track_is_of_source(&trace->tracks.items[*track], source);
    return has_track && parts->kinds & KIND_BIT(EVENT_COUNTER);
}

struct error *counters_read(const struct trace *trace, const char *source,
                            const struct counter_visitor *visitor, counter_list *out)
{
    struct reader reader = {trace, source, visitor, out, {0}};
    struct error *error = NULL;
    for (uint32_t process = 0; process < trace->processes.count && !error; process++)
        if (has_readings(trace, process, source))
            error = read_process(&reader, process);
    map_free(&reader.numbers);
    return error;
}

bool counters_share_subject(const struct counter_series *a, const struct counter_series *b)
{
    return a->process == b->process && a->subject_id == b->subject_id &&
           strcmp(a->subject ?: "", b->subject ?: "") == 0;
}

const struct counter_series *counters_find(const counter_list *list,
                                           const struct counter_series *sibling, const char *name)
{
    size_t first = sibling->process ? vector_count_up_to(list, process, sibling->process - 1) : 0;
    for (size_t i = first; i < list->count && list->items[i].process == sibling->process; i++) {
        const struct counter_series *series = &list->items[i];
        if (counters_share_subject(series, sibling) && (!name || strcmp(series->name, name) == 0))
            return series;
    }
    return NULL;
}

struct counter_figures counters_figures(const counter_list *list,
                                        const struct counter_series *sibling, const char *name)
{
    const struct counter_series *series = counters_find(list, sibling, name);
    if (!series)
        return (struct counter_figures){NAN, NAN, NAN, NAN, NAN};
    return (struct counter_figures){series->min, counter_mean(series), series->max, series->last,
                                    series->integral};
}
