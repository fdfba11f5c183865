// Counters as step functions: each reading holds until the next, and the last to the trace's end.
#pragma once

#include <math.h>
#include <string.h>

#include "base/table.h"
#include "trace/trace.h"

struct counter_series {
    uint32_t process, track, symbol, args;
    const char *name;           // without the subject
    const char *subject, *unit; // may be NULL
    int64_t subject_id;         // 0 if it has none
    bool is_detail;

    int64_t start, end; // of the time that it covers
    int64_t unknown;    // how much of that time a NaN held
    double min, max, last;
    double integral; // value × seconds: for a rate, the total amount
};

typedef VECTOR(struct counter_series) counter_list;

struct counter_visitor {
    /** The series with that index held `value` from `start` to `end`. False for no memory. */
    bool (*visit)(void *context, const counter_list *list, size_t index, int64_t start, int64_t end,
                  double value);
    void *context;
};

/**
 * Appends the series of a source, or of all if it is NULL, by process and first reading.
 * `visitor` may be NULL.
 */
struct error *counters_read(const struct trace *trace, const char *source,
                            const struct counter_visitor *visitor, counter_list *out);

/** For how long its value is known. */
static inline int64_t counter_time(const struct counter_series *series)
{
    return series->end - series->start - series->unknown;
}

static inline double counter_mean(const struct counter_series *series)
{
    int64_t time = counter_time(series);
    return time > 0 ? series->integral * 1e9 / (double)time : series->last;
}

static inline bool counter_is(const struct counter_series *series, const char *name)
{
    return strcmp(series->name, name) == 0;
}

/** Never negative, and small enough that three can be added, whatever a file holds. */
static inline int64_t counter_round(double figure)
{
    return llround(fmin(fmax(figure, 0), 0x1p61));
}

static inline int64_t counter_total(const struct counter_series *rate)
{
    return counter_round(rate->integral);
}

/** The time that a series in cores adds up to. */
static inline int64_t counter_duration(const struct counter_series *series)
{
    return counter_round(series->integral * 1e9);
}

/** Whether two series of a source are of one GPU, port, thread or connection. */
bool counters_share_subject(const struct counter_series *a, const struct counter_series *b);

/** The first series of `sibling`'s subject that has this name, or any if that is NULL; or NULL. */
const struct counter_series *counters_find(const counter_list *list,
                                           const struct counter_series *sibling, const char *name);

struct counter_figures {
    double min, mean, max, last, total;
};

/** Of the series that counters_find gives; each is NAN if there is none. */
struct counter_figures counters_figures(const counter_list *list,
                                        const struct counter_series *sibling, const char *name);

/** A row for each series but the details, with points for a chart. */
struct error *counters_table(const struct trace *trace, struct table **out);
