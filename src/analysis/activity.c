#include "analysis/activity.h"

#include <pthread.h>

#include "analysis/flops/shaped.h"

struct linked_work {
    uint64_t link;
    size_t work;
    uint32_t stack; // at which a graph's node was captured
};

struct reading {
    struct activity *activity;
    struct call_walk *walk;
    VECTOR(struct linked_work) by_link;
    size_t guess;            // where in by_link the next call is likely to be
    struct map episode_ends; // by track and role: the index of the last episode, plus one
};

static void scoped_reading(struct reading *reading)
{
    vector_free(&reading->by_link);
    map_free(&reading->episode_ends);
}

static int compare_links(const void *left, const void *right)
{
    const struct linked_work *a = left, *b = right;
    return COMPARE(a->link, b->link);
}

static struct error *read_work(const struct trace *trace, uint32_t process, struct reading *reading)
{
    struct activity *activity = reading->activity;
    SCOPED(map) struct map classes = {0};
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, GPU_WORK_KINDS));
    for (const struct event *event; (event = cursor_next(events));) {
        struct linked_work linked = {event->link, activity->work.count, event->stack};
        struct gpu_work work = {
            .start = event->start,
            .end = event_end(event),
            .symbol = event->symbol,
            .track = event->track,
            .args = event->args,
            .bytes = event->kind == EVENT_COPY ? MIN(MAX(event->value, 0), UINT32_MAX) : 0,
            .kind = event->kind,
            .class = work_class_of(trace, event, &classes)};
        if (!vector_push(&activity->work, work) ||
            (event->link && !vector_push(&reading->by_link, linked)))
            return error_no_memory();
    }
    vector_sort(&reading->by_link, compare_links);
    return cursor_failure(events);
}

/** The first place in by_link whose link is not smaller. Links mostly rise with time. */
static size_t find_link(const struct reading *reading, uint64_t link)
{
    const struct linked_work *items = reading->by_link.items;
    size_t low = 0, high = reading->by_link.count, guess = reading->guess;
    if ((guess == low || items[guess - 1].link < link) &&
        (guess == high || items[guess].link >= link))
        return guess;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (items[middle].link < link)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_launch(void *context, const struct event *call, const struct launch *launch)
{
    struct reading *reading = context;
    const struct linked_work *items = reading->by_link.items;
    reading->activity->api_calls++;
    size_t at = find_link(reading, call->link);
    for (; at < reading->by_link.count && items[at].link == call->link; at++) {
        struct gpu_work *work = &reading->activity->work.items[items[at].work];
        // A runtime call and the driver call within it share their link.
        if (work->has_launch)
            return true;
        work->launch = *launch;
        work->has_launch = true;
        if (items[at].stack && !call_walk_graft(reading->walk, items[at].stack, &work->launch))
            return false;
    }
    reading->guess = at;
    return true;
}

static bool add_episode(void *context, const struct event *span, enum role role,
                        const struct launch *place)
{
    struct reading *reading = context;
    struct activity *activity = reading->activity;
    uint64_t *last = map_slot(&reading->episode_ends, map_pair(span->track, role));
    if (!last)
        return false;
    if (*last && activity->episodes.items[*last - 1].end >= event_end(span))
        return true;
    *last = activity->episodes.count + 1;
    return vector_push(&activity->episodes,
                       (struct episode){span->start, event_end(span), span->symbol, span->track,
                                        place->op, place->origin, role});
}

static void assign_steps(struct activity *activity, bool unlaunched_has_step)
{
    VECTOR_EACH (work, &activity->work) {
        size_t step = step_list_find(&activity->steps, work_origin(work));
        bool was_launched_earlier = !work->has_launch && !unlaunched_has_step;
        work->step = was_launched_earlier || step == activity->steps.steps.count ? NO_STEP : step;
    }
}

static struct error *read_activity(const struct trace *trace, uint32_t process,
                                   struct activity *activity)
{
    SCOPED(reading) struct reading reading = {.activity = activity};
    struct call_observer observer = {&reading, add_launch, .episode = add_episode,
                                     .walk = &reading.walk};
    struct error *error;
    if ((error = step_list_read(trace, process, &activity->steps)) ||
        (error = read_work(trace, process, &reading)) ||
        (error = calls_walk(trace, process, PYTHON_KINDS | OPERATOR_KINDS | API_KINDS, &observer,
                            &activity->calls)))
        return error;
    assign_steps(activity, unlaunched_work_has_step(trace, process));
    return NULL;
}

static void activity_free(struct activity *activity)
{
    if (!activity)
        return;
    scoped_calls(&activity->calls);
    scoped_step_list(&activity->steps);
    vector_free(&activity->work);
    vector_free(&activity->episodes);
    shaped_free(activity->shaped);
    free(activity);
}
DEFINE_SCOPED(activity, activity_free)

static void free_activities(struct trace *trace)
{
    struct activity **activities = trace->derived;
    for (size_t i = 0; i < trace->processes.count; i++)
        activity_free(activities[i]);
    free(activities);
}

static struct error *find_or_read(struct trace *trace, uint32_t process,
                                  const struct activity **out)
{
    if (!trace->derived &&
        !(trace->derived = calloc(trace->processes.count, sizeof(struct activity *))))
        return error_no_memory();
    trace->free_derived = free_activities;
    struct activity **activities = trace->derived;
    if (!activities[process]) {
        SCOPED(activity) struct activity *activity = calloc(1, sizeof(*activity));
        struct error *error =
            activity ? read_activity(trace, process, activity) : error_no_memory();
        if (error)
            return error;
        activities[process] = TAKE(activity);
    }
    *out = activities[process];
    return NULL;
}

struct error *activity_of(const struct trace *trace, uint32_t process, const struct activity **out)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct error *error = find_or_read((struct trace *)trace, process, out);
    pthread_mutex_unlock(&lock);
    return error;
}

struct error *activities_visit(const struct trace *trace, uint64_t kinds,
                               struct error *(*visit)(void *context, uint32_t process,
                                                      const struct activity *activity),
                               void *context)
{
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        if (!(trace->parts.items[process].kinds & kinds))
            continue;
        const struct activity *activity = NULL;
        struct error *error = activity_of(trace, process, &activity);
        if (error || (error = visit(context, process, activity)))
            return error;
    }
    return NULL;
}
