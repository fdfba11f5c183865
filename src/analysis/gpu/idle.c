#include "analysis/gpu/idle.h"

#include "base/keyed.h"
#include "trace/kept.h"

#define USUAL_LATENCY 30000     // between queued kernels; HolisticTraceAnalysis's limit
#define LONGEST_LATENCY 1000000 // work that begins later after its launch call was held up
#define CLOCK_SLACK 5000 // by which a wait may seem to end before the work that it waited for

/** Part of an episode. */
struct stretch {
    int64_t start, end;
    const struct episode *episode;
};

/** Stretches in order, none overlapping. */
struct timeline {
    VECTOR(struct stretch) stretches;
};

struct device_state {
    int64_t reach, last_launch;
    size_t next_delay, next_wait; // no earlier stretch can meet a later gap
};

struct search {
    struct timeline delays, waits;
    struct map number_by_device;
    VECTOR(struct device_state) devices;
    void (*visit)(void *context, const struct idle_gap *gap);
    void *context;
};

static void scoped_search(struct search *search)
{
    vector_free(&search->delays.stretches);
    vector_free(&search->waits.stretches);
    map_free(&search->number_by_device);
    vector_free(&search->devices);
}

/** Where episodes overlap, the one that began first has the time. */
static bool extend(struct timeline *timeline, const struct episode *episode)
{
    struct stretch stretch = {episode->start, episode->end, episode};
    if (timeline->stretches.count)
        stretch.start = MAX(stretch.start, vector_last(&timeline->stretches)->end);
    return stretch.start >= stretch.end || vector_push(&timeline->stretches, stretch);
}

static bool draw_timelines(const struct activity *activity, struct search *search)
{
    SCOPED(map) struct map launching_threads = {0};
    VECTOR_EACH (work, &activity->work)
        if (work->has_launch && !map_slot(&launching_threads, work->launch.track))
            return false;
    VECTOR_EACH (episode, &activity->episodes) {
        // A thread that prefetches or saves in the background holds nobody up.
        bool holds_up = episode->role == ROLE_GC || episode->role == ROLE_COLLECTIVE ||
                        map_find(&launching_threads, episode->track);
        if (holds_up &&
            !extend(episode->role == ROLE_SYNC ? &search->waits : &search->delays, episode))
            return false;
    }
    return true;
}

/** The first stretch from *next on that ends after `time`, or NULL. */
static const struct stretch *seek(const struct timeline *timeline, size_t *next, int64_t time)
{
    for (; *next < timeline->stretches.count; ++*next)
        if (timeline->stretches.items[*next].end > time)
            return &timeline->stretches.items[*next];
    return NULL;
}

/** Reports the gap from the end of its last part up to `end`. */
static void report_part(const struct search *search, struct idle_gap *gap, int64_t end,
                        enum idle_cause cause, const struct episode *episode)
{
    if (end <= gap->end)
        return;
    gap->start = gap->end;
    gap->end = end;
    gap->cause = cause;
    gap->episode = episode;
    search->visit(search->context, gap);
}

static void explain_late_launch(const struct search *search, struct device_state *device,
                                struct idle_gap *gap)
{
    const struct gpu_work *next = gap->next;
    const struct stretch *wait =
        seek(&search->waits, &device->next_wait, gap->gap_start - CLOCK_SLACK);
    const struct episode *sync = wait && wait->start <= gap->gap_start ? wait->episode : NULL;
    enum idle_cause otherwise = sync ? IDLE_SYNC : IDLE_HOST;

    int64_t launched = MIN(next->launch.start, next->start);
    while (gap->end < launched) {
        const struct stretch *delay = seek(&search->delays, &device->next_delay, gap->end);
        if (!delay || delay->start >= launched)
            break;
        report_part(search, gap, delay->start, otherwise, sync);
        report_part(search, gap, MIN(delay->end, launched), (enum idle_cause)delay->episode->role,
                    delay->episode);
    }
    bool was_held = next->start - next->launch.end >= LONGEST_LATENCY;
    report_part(search, gap, was_held ? next->launch.end : next->start, otherwise, sync);
    report_part(search, gap, next->start, IDLE_DEPENDENCY, NULL);
}

static void explain(const struct search *search, struct device_state *device, struct idle_gap *gap)
{
    const struct gpu_work *next = gap->next;
    bool is_brief = next->start - gap->gap_start < USUAL_LATENCY;
    if (!next->has_launch)
        report_part(search, gap, next->start, IDLE_UNKNOWN, NULL);
    else if (next->launch.start > gap->gap_start)
        explain_late_launch(search, device, gap);
    else if (is_brief)
        report_part(search, gap, next->start, IDLE_LATENCY, NULL);
    else if (next->start - next->launch.end < USUAL_LATENCY) // the launch call itself was slow
        report_part(search, gap, next->start, IDLE_HOST, NULL);
    else
        report_part(search, gap, next->start, IDLE_DEPENDENCY, NULL);
}

struct error *idle_gaps_visit(const struct trace *trace, uint32_t process,
                              void (*visit)(void *context, const struct idle_gap *gap),
                              void *context)
{
    const struct activity *activity;
    SCOPED(clip_plan) struct clip_plan kept = {0};
    struct error *error =
        activity_of(trace, process, &activity) ?: kept_read(trace, process, &kept);
    if (error)
        return error;
    SCOPED(search) struct search search = {.visit = visit, .context = context};
    if (!draw_timelines(activity, &search))
        return error_no_memory();
    VECTOR_EACH (work, &activity->work) {
        int32_t id = trace->tracks.items[work->track].device;
        struct device_state *device = keyed_item(&search.devices, &search.number_by_device, id,
                                                 (struct device_state){.reach = work->start});
        if (!device)
            return error_no_memory();
        struct idle_gap gap = {
            .end = device->reach, .gap_start = device->reach, .device = id, .next = work};
        if (work->start > device->reach &&
            !kept_parts(&kept, device->last_launch, work_origin(work)))
            explain(&search, device, &gap);
        device->last_launch = work_origin(work);
        device->reach = MAX(device->reach, work->end);
    }
    return NULL;
}

const char *idle_cause_name(enum idle_cause cause)
{
    static const char *const names[] = {
        [IDLE_INPUT] = "input",
        [IDLE_CHECKPOINT] = "checkpoint",
        [IDLE_COMPILE] = "compile",
        [IDLE_GC] = "gc",
        [IDLE_ALLOCATION] = "allocation",
        [IDLE_COLLECTIVE] = "collective",
        [IDLE_SYNC] = "sync",
        [IDLE_HOST] = "host",
        [IDLE_LATENCY] = "latency",
        [IDLE_DEPENDENCY] = "dependency",
        [IDLE_UNKNOWN] = "unknown",
    };
    return names[cause];
}
