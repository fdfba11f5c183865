// Each counter's range and mean, and its course in equal buckets of time.
#include <math.h>

#include "analysis/counters/counters.h"
#include "base/keyed.h"
#include "base/map.h"
#include "base/words.h"
#include "trace/times.h"

#define BUCKETS 200

static const struct column columns[] = {
    {"source", "Source"}, {"pid", "PID"},         {"rank", "Rank"},    {"host", NULL},
    {"device", "GPU"},    {"subject", "Subject"}, {"name", "Counter"}, {"unit", "Unit"},
    {"min", NULL},        {"mean", NULL},         {"max", NULL},       {"last", NULL},
    {"points", NULL},     {NULL, "Min"},          {NULL, "Mean"},      {NULL, "Max"},
};

static const struct column point_columns[] = {
    {"start_us", NULL}, {"end_us", NULL}, {"min", NULL}, {"mean", NULL}, {"max", NULL},
};

struct bucket {
    double min, max, mean;
    int64_t covered;
};

struct course {
    struct bucket buckets[BUCKETS];
};

struct chart {
    struct trace_window window;
    int64_t width; // of a bucket
    VECTOR(struct course) courses;
    struct map numbers; // of the courses, from 1, by the series' index
};

static void scoped_chart(struct chart *chart)
{
    vector_free(&chart->courses);
    map_free(&chart->numbers);
}

static bool add_stretch(void *context, const counter_list *list, size_t index, int64_t start,
                        int64_t end, double value)
{
    struct chart *chart = context;
    if (list->items[index].is_detail)
        return true;
    struct course *course = keyed_item(&chart->courses, &chart->numbers, index, (struct course){0});
    if (!course)
        return false;
    start = MAX(start, chart->window.start) - chart->window.start;
    end = MIN(end, chart->window.end) - chart->window.start;
    while (start < end) {
        struct bucket *bucket = &course->buckets[start / chart->width];
        int64_t length = MIN(end - start, chart->width - start % chart->width);
        bucket->min = bucket->covered ? fmin(bucket->min, value) : value;
        bucket->max = bucket->covered ? fmax(bucket->max, value) : value;
        bucket->covered += length;
        bucket->mean += (value - bucket->mean) * ((double)length / (double)bucket->covered);
        start += length;
    }
    return true;
}

static bool continues(const struct bucket *first, const struct bucket *next)
{
    return next->covered && next->min == first->min && next->max == first->max &&
           next->mean == first->mean;
}

static struct table *points_of(const struct trace *trace, const struct chart *chart, size_t index)
{
    struct table *points = table_new(point_columns, COUNT_OF(point_columns));
    const uint64_t *number = map_find(&chart->numbers, index);
    int64_t offset = chart->window.start - trace->origin;
    int64_t length = chart->window.end - chart->window.start;
    for (int64_t first = 0, end = 1; number && first < BUCKETS; first = end++) {
        const struct bucket *buckets = chart->courses.items[*number - 1].buckets;
        if (!buckets[first].covered)
            continue;
        while (end < BUCKETS && continues(&buckets[first], &buckets[end]))
            end++;
        int64_t until = end > length / chart->width ? length : end * chart->width;
        TABLE_ADD(points, cell_time(time_add(offset, first * chart->width)),
                  cell_time(time_add(offset, until)), cell_real(buckets[first].min),
                  cell_real(buckets[first].mean), cell_real(buckets[first].max));
    }
    return points;
}

static struct cell for_people(const struct counter_series *series, double value)
{
    if (!(fabs(value) < 0x1p62))
        return cell_if(!isnan(value), cell_real(value));
    if (series->unit && starts_with(series->unit, "bytes"))
        return cell_bytes(llround(value));
    return fabs(value) >= 1000 ? cell_count(llround(value)) : cell_real(value);
}

struct error *counters_table(const struct trace *trace, struct table **out)
{
    SCOPED(chart)
    struct chart chart = {.window = trace->window,
                          .width = MAX(trace->window.end - trace->window.start, 0) / BUCKETS + 1};
    SCOPED(vector) counter_list list = {0};
    struct error *error =
        counters_read(trace, NULL, &(struct counter_visitor){add_stretch, &chart}, &list);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (series, &list) {
        if (series->is_detail)
            continue;
        const struct trace_track *track = &trace->tracks.items[series->track];
        const struct trace_process *process = &trace->processes.items[series->process];
        bool of_process = track->type != TRACK_HOST;
        TABLE_ADD(table, cell_text(track->name), cell_if(of_process, cell_id(process->pid)),
                  cell_if(of_process, cell_id(process->rank)),
                  cell_text(trace->hosts.items[process->host].name), cell_id(track->device),
                  cell_text(series->subject), cell_text(series->name), cell_text(series->unit),
                  cell_real(series->min), cell_real(counter_mean(series)), cell_real(series->max),
                  cell_real(series->last),
                  cell_table(points_of(trace, &chart, series - list.items)),
                  for_people(series, series->min), for_people(series, counter_mean(series)),
                  for_people(series, series->max));
    }
    return table_finish(&table, out);
}
