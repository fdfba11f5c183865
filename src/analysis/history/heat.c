// The answer of `history/heat`.
#include <math.h>

#include "analysis/history/summary.h"
#include "analysis/timeline/json.h"
#include "base/clock.h"
#include "base/compare.h"
#include "base/parallel.h"

#define MOST_THREADS 4
#define PEAK_SHARE 0.995 // of the loads, so that a few high ones do not pale the rest

static int64_t choose_column(struct time_range range, size_t most_columns)
{
    static const int64_t seconds[] = {1,   2,   5,    10,   15,   30,   60,    120,   180,  300,
                                      600, 900, 1200, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        if (columns_over(range, seconds[i] * SECOND) <= (int64_t)most_columns)
            return seconds[i] * SECOND;
    int64_t column = MAX(range_length(range) / (int64_t)most_columns / DAY, 1) * DAY;
    while (columns_over(range, column) > (int64_t)most_columns)
        column += DAY;
    return column;
}

struct gathering {
    struct history *history;
    struct history_question question;
    visit_list visits;
    pthread_mutex_t lock; // of the rest
    struct loads loads;
    struct error *failure;
};

static struct error *read_visit(const struct gathering *gathering, const struct visit *visit,
                                struct loads *out)
{
    const struct loads *wanted = &gathering->loads;
    struct process_id process = gathering->question.process;
    if (wanted->column % SUMMARY_COLUMN == 0 && summary_is_possible(visit))
        return summary_loads(gathering->history, visit, process, out);
    SCOPED(trace) struct trace *segment = NULL;
    struct stay stay;
    struct time_range range = range_overlap(loads_range(wanted), range_with_samples(visit->range));
    return visit_open(gathering->history, visit, process, TRACE_WHOLE, &segment, &stay)
               ?: loads_begin(range, wanted->column, out)
                      ?: loads_add_events(out, stay, visit->range.to);
}

static void gather(void *context, size_t index)
{
    struct gathering *gathering = context;
    SCOPED(loads) struct loads loads = {0};
    SCOPED(error)
    struct error *error = unless_abandoned(&gathering->question)
                              ?: unless_segment_is_lost(read_visit(
                                     gathering, &gathering->visits.items[index], &loads));
    pthread_mutex_lock(&gathering->lock);
    if (!error && loads.columns)
        loads_add(&gathering->loads, &loads);
    if (!gathering->failure)
        gathering->failure = TAKE(error);
    pthread_mutex_unlock(&gathering->lock);
}

/** To three places, of which none is spent on zeros; null unless the whole is above 0. */
static void put_ratio(struct buffer *out, double part, double whole)
{
    put_item(out);
    if (whole <= 0)
        return buffer_text(out, "null");
    print_microseconds(out, llround(MIN(part / whole, 1e15) * 1000));
}

static void put_peak(struct buffer *out, const struct loads *loads, enum measure measure)
{
    const double *busy = loads->series[SERIES_CPU_BUSY + measure];
    const double *observed = loads->series[SERIES_CPU_OBSERVED + measure];
    SCOPED(vector) VECTOR(double) positive = {0};
    for (size_t cell = 0; cell < series_size(loads, SERIES_CPU_BUSY); cell++)
        if (busy[cell] > 0 && observed[cell] > 0)
            out->failed |= !vector_push(&positive, busy[cell] / observed[cell]);
    vector_sort(&positive, compare_double);
    double peak = positive.count ? positive.items[(size_t)(PEAK_SHARE * positive.count)] : 0;
    put_time(out, "peak", llround(MIN(MAX(peak, 1), 1e15) * 1000));
}

static void put_map(struct buffer *out, const char *key, const struct loads *loads,
                    enum measure measure)
{
    put_key(out, key);
    buffer_text(out, "{");
    put_peak(out, loads, measure);
    put_key(out, "cells");
    buffer_text(out, "[");
    for (size_t first = 0; first < series_size(loads, SERIES_CPU_BUSY); first += CELLS_PER_COLUMN) {
        const double *busy = &loads->series[SERIES_CPU_BUSY + measure][first];
        const double *observed = &loads->series[SERIES_CPU_OBSERVED + measure][first];
        bool is_observed = false;
        for (int cell = 0; cell < CELLS_PER_COLUMN; cell++)
            is_observed |= observed[cell] > 0;
        put_item(out);
        buffer_text(out, is_observed ? "[" : "null");
        for (int cell = 0; is_observed && cell < CELLS_PER_COLUMN; cell++)
            put_ratio(out, busy[cell], observed[cell]);
        buffer_text(out, is_observed ? "]" : "");
    }
    buffer_text(out, "]}");
}

static void put_means(struct buffer *out, const char *key, const struct loads *loads,
                      enum series sum, enum series count, double scale)
{
    put_key(out, key);
    buffer_text(out, "[");
    for (size_t column = 0; column < loads->columns; column++)
        put_ratio(out, scale * loads->series[sum][column], loads->series[count][column]);
    buffer_text(out, "]");
}

static void print_heat(const struct loads *loads, struct buffer *out)
{
    buffer_text(out, "{");
    put_time(out, "from_us", loads->from);
    put_time(out, "column_us", loads->column);
    put_integer(out, "rows", CELLS_PER_COLUMN);
    put_time(out, "cell_us", loads->column / CELLS_PER_COLUMN);
    put_map(out, "cpu", loads, MEASURE_CPU);
    put_map(out, "gpu", loads, MEASURE_GPU);
    put_means(out, "step_us", loads, SERIES_STEP_TIME, SERIES_STEPS, 1.0 / MICROSECOND);
    put_means(out, "gpu_utilisation", loads, SERIES_UTILISED, SERIES_UTILISATION, 100);
    buffer_text(out, "}\n");
}

static void scoped_gathering(struct gathering *gathering)
{
    vector_free(&gathering->visits);
    scoped_loads(&gathering->loads);
}

struct error *history_heat(struct history *history, struct history_question question,
                           size_t most_columns, struct buffer *out)
{
    SCOPED(gathering)
    struct gathering gathering = {history, question, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error *error =
        loads_begin(question.range, choose_column(question.range, most_columns), &gathering.loads)
            ?: catalog_visits(history, question.process, loads_range(&gathering.loads),
                              &gathering.visits);
    if (error)
        return error;
    parallel_each(gathering.visits.count, MIN(parallel_cores(), MOST_THREADS), gather, &gathering);
    if (!gathering.failure)
        print_heat(&gathering.loads, out);
    return gathering.failure;
}
