// The life of a series's files.
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "record/files/file_series_state.h"

// A file stays open for its late events: after its window, and after the last of its GPU work.
#define EVENT_PATIENCE (500 * MILLISECOND)
#define WORK_PATIENCE SECOND
#define FIRST_WORK_PATIENCE (2 * SECOND) // CUPTI keeps a buffer until all of its work has run
#define MOST_WAITING_FILES 128
#define SAMPLER_PATIENCE (3 * SECOND) // for the last readings of a process that has ended

void series_fail(struct file_series *series, struct error *error)
{
    if (series->failure)
        error_free(error);
    else
        series->failure = error;
}

struct error *file_series_open(struct outputs *outputs, size_t kept, struct file_series **out)
{
    SCOPED(file_series) struct file_series *series = malloc(sizeof(*series));
    if (!series)
        return error_no_memory();
    *series = (struct file_series){.outputs = outputs, .kept = kept};
    struct error *error = ledger_open(&series->ledger);
    if (error)
        return error;
    trace_writer_divert(file_series_writer(series), series_take_event, series);
    *out = TAKE(series);
    return NULL;
}

struct trace_writer *file_series_writer(struct file_series *series)
{
    return ledger_writer(series->ledger);
}

static void scoped_series_file(struct series_file *file)
{
    relay_close(file->relay);
    trace_writer_abandon(file->writer);
    output_file_free(file->output);
    vector_free(&file->shares);
    map_free(&file->share_numbers);
    readings_free(&file->earlier);
    free(file->note);
}

void file_series_free(struct file_series *series)
{
    if (!series)
        return;
    VECTOR_EACH (file, &series->files)
        scoped_series_file(file);
    vector_free(&series->files);
    ledger_close(series->ledger);
    vector_free(&series->departures);
    error_free(series->failure);
    vector_free(&series->written);
    vector_free(&series->early_work);
    map_free(&series->last_links);
    readings_free(&series->latest);
    free(series);
}

static struct error *begin_file(struct file_series *series)
{
    SCOPED(series_file) struct series_file file = {.hull = {INT64_MAX, INT64_MIN}};
    struct error *error =
        outputs_next(series->outputs, &file.output)
            ?: trace_writer_open(take_fd(&file.output->fd), file.output->name, &file.writer);
    if (error)
        return error;
    VECTOR_EACH (reading, &series->latest.events)
        readings_note(&file.earlier, reading);
    if (!(file.relay = relay_open(series->ledger, file.writer)) ||
        !vector_push(&series->files, file))
        return error_no_memory();
    output_file_use(file.output);
    file = (struct series_file){0};
    return NULL;
}

size_t file_series_count(const struct file_series *series)
{
    return series->closed + series->files.count;
}

/** NULL if it is closed, or not begun. */
static struct series_file *find_file(struct file_series *series, size_t number)
{
    size_t index = number - series->closed;
    return index < series->files.count ? &series->files.items[index] : NULL;
}

struct share *series_share(struct series_file *file, uint32_t process)
{
    uint64_t *number = vector_reserve(&file->shares, file->shares.count + 1)
                           ? map_slot(&file->share_numbers, process)
                           : NULL;
    if (number && !*number) {
        file->shares.items[file->shares.count] = (struct share){0};
        *number = ++file->shares.count;
    }
    return number ? &file->shares.items[*number - 1] : NULL;
}

static void find_hull(struct series_file *file)
{
    file->hull = (struct clip_window){INT64_MAX, INT64_MIN};
    VECTOR_EACH (share, &file->shares)
        if (share->has_window)
            file->hull = (struct clip_window){MIN(file->hull.start, share->window.start),
                                              MAX(file->hull.end, share->window.end)};
}

void file_series_window(struct file_series *series, size_t number, uint32_t process,
                        struct clip_window window)
{
    while (!series->failure && file_series_count(series) <= number)
        series_fail(series, begin_file(series));
    struct series_file *file = find_file(series, number);
    if (!file)
        return;
    struct share *share = series_share(file, process);
    if (!share)
        return series_fail(series, error_no_memory());
    share->has_window = true;
    share->window = window;
    find_hull(file);
    file->has_new_window = true;
}

void file_series_note(struct file_series *series, size_t number, const char *format, ...)
{
    struct series_file *file = find_file(series, number);
    if (!file || (file->note && *file->note))
        return;
    free(file->note);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&file->note, format, arguments) < 0)
        file->note = NULL;
    va_end(arguments);
}

void file_series_close_until(struct file_series *series, size_t count)
{
    series->settled = MAX(series->settled, count);
}

void file_series_include(struct file_series *series, uint32_t process, int64_t arrived_at)
{
    VECTOR_EACH (file, &series->files)
        if (arrived_at < file->hull.end)
            relay_add_process(file->relay, process);
}

void file_series_part_with(struct file_series *series, uint32_t process)
{
    // The host's counters are kept with the first.
    if (process && !vector_push(&series->departures, (struct departure){process, clock_now()}))
        series_fail(series, error_no_memory());
}

/** The open files have the last word on them by now. */
static void forget_departed(struct file_series *series)
{
    int64_t long_ago = clock_now() - SAMPLER_PATIENCE;
    size_t count = vector_count_up_to(&series->departures, time, long_ago);
    if (!count)
        return;
    struct departure *departures = series->departures.items;
    for (size_t i = 0; i < count; i++) {
        ledger_forget_process(series->ledger, departures[i].process);
        map_remove(&series->last_links, departures[i].process);
    }
    vector_drop_first(&series->departures, count);
    readings_prune(&series->latest, series->ledger, INT64_MIN);
}

bool file_series_is_due(const struct file_series *series, bool expects_gpu_work, int64_t *end)
{
    if (!series->files.count || series->closed >= series->settled)
        return false;
    const struct series_file *oldest = series->files.items;
    *end = oldest->hull.end;
    int64_t now = clock_now();
    int64_t patience =
        expects_gpu_work && !oldest->work_came_at ? FIRST_WORK_PATIENCE : EVENT_PATIENCE;
    return series->settled - series->closed > MOST_WAITING_FILES ||
           (now - patience > *end && now - WORK_PATIENCE > oldest->work_came_at);
}

static void write_window(const struct series_file *file, int64_t latest)
{
    int64_t end = file->hull.end == INT64_MAX ? latest : file->hull.end;
    if (file->hull.start < INT64_MAX)
        trace_writer_window(
            file->writer,
            &(struct trace_window){file->hull.start, MAX(file->hull.start, end), file->note});
}

void file_series_claim_drops(struct file_series *series)
{
    // A process that has ended is in the older files alone.
    for (size_t i = series->files.count; i-- > 0;)
        relay_claim_drops(series->files.items[i].relay);
}

static void close_oldest(struct file_series *series, int64_t latest)
{
    file_series_claim_drops(series);
    SCOPED(series_file) struct series_file file = *series->files.items;
    vector_drop_first(&series->files, 1);
    series->closed++;
    if (file.hull.start < INT64_MAX)
        readings_write(&file.earlier, series->ledger, &file);
    relay_update(file.relay);
    write_window(&file, latest);
    struct error *unsaved = trace_writer_close(TAKE(file.writer));
    // Neither a broken file nor an empty last one takes a good one's place.
    bool is_spare = unsaved || (!file.has_events && !series->files.count);
    series_fail(series, unsaved);
    series_fail(series, outputs_save(series->outputs, file.output, is_spare ? 0 : series->kept));
    readings_prune(&series->latest, series->ledger, file.hull.start);
}

void file_series_close_oldest(struct file_series *series)
{
    series_route_early_work(series, series->files.items->hull.end);
    close_oldest(series, clock_now());
}

void file_series_flush(struct file_series *series)
{
    file_series_claim_drops(series);
    VECTOR_EACH (file, &series->files) {
        relay_update(file->relay);
        if (file->has_new_window) // by which a file that is never finished follows the one before
            write_window(file, file->hull.start);
        file->has_new_window = false;
        trace_writer_flush(file->writer);
    }
    forget_departed(series);
}

void file_series_finish(struct file_series *series, int64_t end, const char *note)
{
    file_series_route(series);
    series_route_early_work(series, INT64_MAX);
    file_series_note(series, file_series_count(series) - 1, "%s", note);
    while (series->files.count)
        close_oldest(series, end);
}

const struct error *file_series_failure(const struct file_series *series)
{
    const struct error *failure = series->failure;
    VECTOR_EACH (file, &series->files)
        failure = failure ?: trace_writer_failure(file->writer);
    return failure;
}
