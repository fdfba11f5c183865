#include "server/shelf.h"

#include <errno.h>

#include "analysis/history/segment.h"
#include "base/clock.h"
#include "base/lock.h"
#include "trace/store/read.h"
#include "trace/wall_time.h"

#define MOST_RUNS 2048
#define MOST_OPEN 4 // beside the first, which might read differently a second time
#define RECENT_MINUTES 10

struct slot {
    // Which trace it is, unless it is the first.
    size_t file; // where in its name the path within the store begins; 0 for a range
    struct store_choice choice;

    pthread_mutex_t opening; // held by a borrower that looks at the run's trace and timeline
    struct run_label label;
    size_t borrowers;
    uint64_t last_use; // 0 while it is closed
};

struct shelf {
    struct part_request part; // of the first run
    pthread_mutex_t lock;     // of the labels, the counts, and runs that nobody has borrowed
    uint64_t uses;
    struct run runs[MOST_RUNS];
    struct slot slots[MOST_RUNS];
};

static bool is_same(const struct shelf *shelf, size_t run, const struct slot *slot,
                    const char *name)
{
    const struct store_choice *a = &shelf->slots[run].choice, *b = &slot->choice;
    return a->pid == b->pid && a->began == b->began && a->from == b->from && a->to == b->to &&
           strcmp(shelf->runs[run].name, name) == 0;
}

static struct error *find_or_add(struct viewing *viewing, struct slot wanted, const char *name,
                                 size_t *run)
{
    struct shelf *shelf = viewing->shelf;
    HOLD(&shelf->lock);
    for (*run = 0; *run < viewing->run_count; ++*run)
        if (is_same(shelf, *run, &wanted, name))
            return NULL;
    if (*run == MOST_RUNS)
        return error_new(ERROR_BUSY, "%d runs have been opened; start 'gputap view' again",
                         MOST_RUNS);
    if (!(shelf->runs[*run].name = strdup(name)))
        return error_no_memory();
    shelf->slots[*run] = wanted;
    pthread_mutex_init(&shelf->slots[*run].opening, NULL);
    viewing->run_count++;
    return NULL;
}

static bool names_a_time(const struct part_request *part)
{
    return part->from.text || part->to.text;
}

struct error *shelf_open(const char *folder, const struct part_request *part,
                         struct viewing *viewing)
{
    SCOPED(history) struct history *history = NULL;
    struct error *error = history_open(folder, &history);
    if (error)
        return error;
    struct shelf *shelf = viewing->shelf = calloc(1, sizeof(*shelf));
    if (!shelf)
        return error_no_memory();
    pthread_mutex_init(&shelf->lock, NULL);
    shelf->part = *part;
    viewing->history = TAKE(history);
    viewing->runs = shelf->runs;
    struct slot first = {0};
    if (names_a_time(part))
        snprintf(first.label.part, sizeof(first.label.part), "from %s to %s",
                 part->from.text ?: "the start", part->to.text ?: "the end");
    else
        snprintf(first.label.part, sizeof(first.label.part), "the last %d minutes", RECENT_MINUTES);
    return find_or_add(viewing, first, folder, &(size_t){0});
}

static void close_run(struct run *run)
{
    timeline_close(TAKE(run->timeline));
    trace_close((struct trace *)TAKE(run->trace));
}

void shelf_close(struct viewing *viewing)
{
    for (size_t run = 0; viewing->shelf && run < viewing->run_count; run++) {
        close_run(&viewing->shelf->runs[run]);
        free((char *)viewing->shelf->runs[run].name);
    }
    free(TAKE(viewing->shelf));
    history_close(TAKE(viewing->history));
}

struct error *shelf_add_range(struct viewing *viewing, struct process_id process,
                              struct time_range range, size_t *run)
{
    struct slot slot = {.choice = {range.from, range.to, process.pid, process.began}};
    SCOPED(buffer) struct buffer name = {0};
    buffer_printf(&name, "PID %d, ", process.pid);
    print_wall_period(&name, range.from, range.to);
    return find_or_add(viewing, slot, buffer_string(&name), run);
}

struct error *shelf_add_incident_file(struct viewing *viewing, const char *incident,
                                      const char *file, size_t *run)
{
    SCOPED(buffer) struct buffer name = {0};
    buffer_printf(&name, "%s/", history_folder(viewing->history));
    size_t within = name.size;
    buffer_printf(&name, STORE_INCIDENTS "/%s/%s", incident, file);
    const char *path = buffer_string(&name);
    if (name.failed)
        return error_no_memory();
    struct slot slot = {within, .label.is_evidence = strcmp(file, INCIDENT_EVIDENCE) == 0};
    return find_or_add(viewing, slot, path, run);
}

static struct error *open_first(struct viewing *viewing, struct trace **out)
{
    struct part_request part = viewing->shelf->part;
    struct time_range all;
    struct error *error = history_extent(viewing->history, NULL, &all);
    if (error)
        return error;
    if (!names_a_time(&part))
        part.from = (struct part_edge){"the last minutes", EDGE_CLOCK,
                                       .instant = all.to - RECENT_MINUTES * 60 * SECOND};
    return store_read_part(history_folder(viewing->history), &part, out);
}

static struct error *open_trace(struct viewing *viewing, size_t id)
{
    struct shelf *shelf = viewing->shelf;
    struct slot *slot = &shelf->slots[id];
    const char *folder = history_folder(viewing->history);
    struct trace *trace = NULL;
    SCOPED(error)
    struct error *error =
        !id ? open_first(viewing, &trace)
        : slot->file
            ? stored_trace_open(folder, shelf->runs[id].name + slot->file, TRACE_WHOLE, &trace)
            : store_read(folder, slot->choice, &trace);
    if (error && error->os_errno == ENOENT)
        return error_new(ERROR_NOT_FOUND, "'%s' has been deleted; choose another run",
                         shelf->runs[id].name);
    if (error)
        return TAKE(error);
    if (slot->file)
        trace->stated_peak = shelf->part.peak;
    shelf->runs[id].trace = trace;
    if (id)
        return NULL;
    SCOPED(buffer) struct buffer period = {0};
    print_wall_period(&period, trace->window.start, trace->window.end);
    HOLD(&shelf->lock);
    snprintf(slot->label.part, sizeof(slot->label.part), "%s",
             trace->part ?: buffer_string(&period));
    return NULL;
}

struct error *shelf_borrow(struct viewing *viewing, size_t id, bool with_timeline)
{
    struct shelf *shelf = viewing->shelf;
    struct slot *slot = &shelf->slots[id];
    struct run *run = &shelf->runs[id];
    pthread_mutex_lock(&shelf->lock);
    slot->borrowers++;
    slot->last_use = ++shelf->uses;
    pthread_mutex_unlock(&shelf->lock);

    pthread_mutex_lock(&slot->opening);
    struct error *error = run->trace ? NULL : open_trace(viewing, id);
    if (!error && with_timeline && !run->timeline)
        error = timeline_open(run->trace, (struct timeline_progress){0}, &run->timeline);
    pthread_mutex_unlock(&slot->opening);
    if (error)
        shelf_give_back(viewing, id);
    return error;
}

void shelf_give_back(struct viewing *viewing, size_t id)
{
    struct shelf *shelf = viewing->shelf;
    struct run surplus = {0};
    size_t open = 0, oldest = 0;
    pthread_mutex_lock(&shelf->lock);
    shelf->slots[id].borrowers--;
    for (size_t run = 1; run < viewing->run_count; run++) {
        const struct slot *slot = &shelf->slots[run];
        open += slot->last_use > 0;
        if (slot->last_use && !slot->borrowers &&
            (!oldest || slot->last_use < shelf->slots[oldest].last_use))
            oldest = run;
    }
    if (open > MOST_OPEN && oldest) {
        surplus.trace = TAKE(shelf->runs[oldest].trace);
        surplus.timeline = TAKE(shelf->runs[oldest].timeline);
        shelf->slots[oldest].last_use = 0;
    }
    pthread_mutex_unlock(&shelf->lock);
    close_run(&surplus);
}

struct run_label shelf_label(struct shelf *shelf, size_t run)
{
    HOLD(&shelf->lock);
    return shelf->slots[run].label;
}
