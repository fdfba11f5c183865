#include "analysis/steps/figures.h"

#include "base/keyed.h"

/** Work on two devices at once counts twice, so each step has covers for each of its devices. */
struct step_on_device {
    uint32_t step;
    struct gpu_time time;
};

static bool add_gpu_times(const struct trace *trace, const struct activity *activity,
                          struct step_figures *rows)
{
    SCOPED(vector) VECTOR(struct step_on_device) parts = {0};
    SCOPED(map) struct map number_by_key = {0};
    VECTOR_EACH (work, &activity->work) {
        if (work->step == NO_STEP)
            continue;
        uint64_t key = map_pair(work->step, trace->tracks.items[work->track].device);
        struct step_on_device *part =
            keyed_item(&parts, &number_by_key, key, (struct step_on_device){.step = work->step});
        if (!part)
            return false;
        gpu_time_cover(&part->time, work->start, work->end, work->class);
        rows[work->step].kernels += work->kind == EVENT_KERNEL;
    }
    VECTOR_EACH (part, &parts) {
        struct step_figures *row = &rows[part->step];
        for (int class = 0; class < WORK_CLASS_COUNT; class ++)
            row->gpu[class] = time_add(row->gpu[class], part->time.by_class[class].length);
        row->gpu_busy = time_add(row->gpu_busy, part->time.busy.length);
        row->exposed_communication =
            time_add(row->exposed_communication, gpu_time_exposed_communication(&part->time));
    }
    return true;
}

static void add_host_times(const struct activity *activity, struct step_figures_list *list)
{
    struct step_figures *rows = list->rows.items;
    struct cover covers[ROLE_COUNT] = {0};
    size_t firsts[ROLE_COUNT] = {0}; // no earlier step can meet what is not yet covered
    VECTOR_EACH (episode, &activity->episodes) {
        struct cover *cover = &covers[episode->role];
        size_t *first = &firsts[episode->role];
        int64_t start = cover->length ? MAX(episode->start, cover->reach) : episode->start;
        if (start >= episode->end)
            continue;
        cover_add(cover, start, episode->end);
        while (*first < list->rows.count && event_end(rows[*first].step) <= start)
            ++*first;
        for (size_t i = *first; i < list->rows.count && rows[i].step->start < episode->end; i++) {
            int64_t shared =
                MIN(episode->end, event_end(rows[i].step)) - MAX(start, rows[i].step->start);
            rows[i].host[episode->role] += MAX(shared, 0);
            *first = i;
        }
    }
}

static int64_t count_of(const struct trace *trace, const struct event *step, const char *key)
{
    const struct arg *arg = trace_arg(trace, step->args, key, ARG_INTEGER);
    return arg && arg->integer >= 0 ? arg->integer : UNKNOWN;
}

struct error *step_figures_read(const struct trace *trace, uint32_t process,
                                struct step_figures_list *list)
{
    if (!(trace->parts.items[process].kinds & KIND_BIT(EVENT_STEP)))
        return NULL;
    const struct activity *activity;
    struct error *error = activity_of(trace, process, &activity);
    if (error)
        return error;
    VECTOR_EACH (step, &activity->steps.steps) {
        struct step_figures row = {.step = step,
                                   .tokens = count_of(trace, step, "tokens"),
                                   .requests = count_of(trace, step, "requests")};
        if (!vector_push(&list->rows, row))
            return error_no_memory();
    }
    if (!list->rows.count)
        return NULL;
    add_host_times(activity, list);
    bool done = add_gpu_times(trace, activity, list->rows.items) && mark_outliers(trace, list);
    return done ? NULL : error_no_memory();
}
