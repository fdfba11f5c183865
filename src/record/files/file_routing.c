// Which files an event goes to.
#include "base/clock.h"
#include "record/files/file_series_state.h"
#include "trace/kinds.h"
#include "trace/times.h"

#define LAUNCH_PATIENCE (400 * MILLISECOND) // after the end of its work
#define RETRY_INTERVAL (100 * MILLISECOND)
#define MOST_EARLY_WORK (1 << 20)
#define KEPT_ROOM (1 << 16) // events; a burst's memory is given back

bool series_take_event(void *context, const struct event *event)
{
    struct file_series *series = context;
    if (!vector_push(&series->written, *event))
        trace_writer_lost(file_series_writer(series), 1, "gputap ran out of memory");
    return true;
}

static void place(struct series_file *file, struct event event)
{
    file->has_events = true;
    relay_event(file->relay, event);
}

static const struct share *find_share(const struct series_file *file, uint32_t process)
{
    const uint64_t *number = map_find(&file->share_numbers, process);
    return number ? &file->shares.items[*number - 1] : NULL;
}

static struct clip_window window_of(const struct file_series *series,
                                    const struct series_file *file, struct track_owner owner)
{
    const struct share *share =
        series->kept || owner.is_of_host ? NULL : find_share(file, owner.process);
    return share && share->has_window ? share->window : file->hull;
}

/** Correlation ids have 32 bits, and wrap. */
static bool link_precedes(uint32_t link, uint32_t other)
{
    return (int32_t)(link - other) < 0;
}

static void note_launch(struct series_file *file, uint32_t process, uint32_t link)
{
    struct share *share = series_share(file, process);
    if (!share)
        return;
    if (!share->has_launches || link_precedes(link, share->first_link))
        share->first_link = link;
    if (!share->has_launches || link_precedes(share->last_link, link))
        share->last_link = link;
    share->has_launches = true;
}

static void note_last_link(struct file_series *series, uint32_t process, uint32_t link)
{
    uint64_t *last = map_slot(&series->last_links, process);
    if (last && (!*last || link_precedes(*last, link)))
        *last = link;
}

static void route_host_event(struct file_series *series, const struct event *event,
                             struct track_owner owner)
{
    bool is_launch = event_is(event, API_KINDS) && event->link, is_placed = false;
    if (is_launch)
        note_last_link(series, owner.process, event->link);
    if (event->kind == EVENT_COUNTER)
        readings_note(&series->latest, event);
    VECTOR_EACH (file, &series->files) {
        struct clip_window window = window_of(series, file, owner);
        if (event->kind == EVENT_COUNTER && event->start < window.start)
            readings_note(&file->earlier, event);
        if (!clip_overlaps(event, window))
            continue;
        place(file, clip_cut(*event, window));
        if (is_launch && event->start >= window.start)
            note_launch(file, owner.process, event->link);
        is_placed = true;
    }
    // Its own file is closed, so it keeps its time in the next one.
    if (!is_placed && series->kept && series->files.count && event->kind != EVENT_COUNTER) {
        place(series->files.items, *event);
        if (is_launch)
            note_launch(series->files.items, owner.process, event->link);
    }
}

static struct series_file *file_of_launch(struct file_series *series, uint32_t process,
                                          uint32_t link)
{
    VECTOR_EACH (file, &series->files) {
        const struct share *share = find_share(file, process);
        if (share && share->has_launches && !link_precedes(link, share->first_link) &&
            !link_precedes(share->last_link, link))
            return file;
    }
    return NULL;
}

static struct series_file *file_of_start(struct file_series *series, const struct event *work,
                                         struct track_owner owner)
{
    VECTOR_EACH (file, &series->files) {
        struct clip_window window = window_of(series, file, owner);
        if (work->start < window.end && (series->kept || work->start >= window.start))
            return file;
    }
    return series->kept && series->files.count ? vector_last(&series->files) : NULL;
}

/** False if it ended after `settled` and its launch may yet come. */
static bool route_work(struct file_series *series, const struct event *work,
                       struct track_owner owner, int64_t settled)
{
    struct series_file *file =
        work->link ? file_of_launch(series, owner.process, work->link) : NULL;
    if (!file && work->link && event_end(work) > settled)
        return false;
    if (!file && (series->kept || !work->link || !map_find(&series->last_links, owner.process)))
        file = file_of_start(series, work, owner);
    else if (file)
        file->work_came_at = clock_now();
    if (file)
        place(file, *work);
    return true;
}

void series_route_early_work(struct file_series *series, int64_t time)
{
    size_t kept = 0;
    VECTOR_EACH (work, &series->early_work) {
        struct track_owner owner = {0};
        ledger_find_owner(series->ledger, work->track, &owner);
        if (!route_work(series, work, owner, time))
            series->early_work.items[kept++] = *work;
    }
    series->early_work.count = kept;
}

/** It is taken as the capture ends, and its history leads up to it. */
static void route_snapshot(struct file_series *series, struct event event)
{
    if (!series->files.count)
        return;
    struct series_file *last = vector_last(&series->files);
    event.start = MIN(event.start, last->hull.end - 1);
    place(last, event);
}

void file_series_route(struct file_series *series)
{
    int64_t now = clock_now();
    VECTOR_EACH (event, &series->written) {
        struct track_owner owner;
        if (!ledger_find_owner(series->ledger, event->track, &owner))
            trace_writer_lost(file_series_writer(series), 1, "their process was long gone");
        else if (event->kind == EVENT_SNAPSHOT)
            route_snapshot(series, *event);
        else if (!event_is(event, LAUNCHED_KINDS))
            route_host_event(series, event, owner);
        else if (!route_work(series, event, owner, INT64_MIN) &&
                 (series->early_work.count == MOST_EARLY_WORK ||
                  !vector_push(&series->early_work, *event)))
            route_work(series, event, owner, INT64_MAX);
    }
    series->written.count = 0;
    if (series->written.capacity > KEPT_ROOM)
        vector_free(&series->written);
    ledger_forget_fleeting(series->ledger);
    if (now >= series->next_retry) {
        series_route_early_work(series, now - LAUNCH_PATIENCE);
        series->next_retry = now + RETRY_INTERVAL;
    }
}

void file_series_add_running(struct file_series *series, const struct event *span)
{
    struct track_owner owner;
    if (!ledger_find_owner(series->ledger, span->track, &owner))
        return;
    struct clip_window window = window_of(series, series->files.items, owner);
    struct event running = *span;
    running.duration = TIME_LIMIT - running.start;
    if (clip_overlaps(&running, window))
        place(series->files.items, clip_cut(running, window));
}
