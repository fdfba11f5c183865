// The writer and the cursor, on many events and on a disk that fills up.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "unit/trace_checks.h"

/** Of any size from 0 bits up to `bits`, and of either sign. */
static int64_t random_number(uint64_t *seed, int bits)
{
    int64_t number = (int64_t)next_random(seed) >> (64 - bits);
    return number >> next_random(seed) % bits;
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->duration != b->duration ? COMPARE(b->duration, a->duration)
                                      : COMPARE(a->symbol, b->symbol);
}

/** Each event has its own symbol, which tells ties apart. */
static struct event_list write_random(struct trace_writer *writer, uint64_t *seed, size_t count,
                                      uint32_t tracks, int time_bits)
{
    struct event_list events = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct event event = {.symbol = trace_writer_symbol(writer, &(struct symbol){.line = i})};
        event.start = random_number(seed, time_bits);
        event.duration = llabs(random_number(seed, time_bits));
        event.value = random_number(seed, 64);
        event.link = random_number(seed, 64);
        event.track = next_random(seed) % tracks;
        event.kind = next_random(seed) % EVENT_KIND_COUNT;
        event.flags = next_random(seed);
        trace_writer_event(writer, &event);
        assert_true(vector_push(&events, event));
        if (next_random(seed) % 500 == 0)
            trace_writer_flush(writer);
    }
    return events;
}

static void check_selection(const struct trace *trace, const struct event_list *all,
                            struct selection selection)
{
    SCOPED(vector) struct event_list got = read_selection(trace, selection);
    for (size_t i = 1; i < got.count; i++)
        assert_true(event_order(&got.items[i - 1], &got.items[i], 0) <= 0);
    vector_sort(&got, compare_events);
    size_t next = 0;
    VECTOR_EACH (event, all) {
        if (event->track >= selection.track_count || !event_is(event, selection.kinds) ||
            event->start > selection.end || event_end(event) < selection.start)
            continue;
        assert_true(next < got.count);
        assert_same_event(&got.items[next++], event);
    }
    assert_int_equal(next, got.count);
}

TEST(a_cursor_gives_exactly_the_selected_events_in_order)
{
    static const uint32_t tracks[] = {0, 1, 2};
    for (uint64_t round = 0, seed = 1; round < 30; round++) {
        int time_bits = 3 + 2 * round;
        SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
        struct trace_writer *writer = writer_with_tracks(&file, COUNT_OF(tracks));
        SCOPED(vector)
        struct event_list all = write_random(writer, &seed, 3000, COUNT_OF(tracks), time_bits);
        assert_ok(trace_writer_close(writer));
        vector_sort(&all, compare_events);

        SCOPED(trace) struct trace *trace = open_path(file.path);
        check_selection(trace, &all, select_tracks(tracks, COUNT_OF(tracks), ALL_KINDS));
        struct selection some = select_tracks(tracks, 1 + round % 3, next_random(&seed));
        some.start = random_number(&seed, time_bits);
        some.end = some.start + llabs(random_number(&seed, time_bits));
        check_selection(trace, &all, some);
    }
}

TEST(equal_spans_come_outermost_first_and_equal_instants_as_added)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    for (int i = 0; i < 4; i++) {
        trace_writer_event(writer, &(struct event){10, 5, .value = 3 - i, .kind = EVENT_PYTHON});
        trace_writer_event(writer, &(struct event){10, 0, .value = 4 + i, .kind = EVENT_MARK});
        if (i == 1)
            trace_writer_flush(writer);
    }
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    SCOPED(vector) struct event_list events = read_track(trace, 0);
    assert_int_equal(events.count, 8);
    for (size_t i = 0; i < events.count; i++)
        assert_int_equal(events.items[i].value, i);
}

TEST(impossible_times_are_clamped_and_undefined_ids_counted)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    trace_writer_event(writer, &(struct event){.start = INT64_MIN, .duration = INT64_MAX});
    trace_writer_event(writer, &(struct event){.start = 5, .duration = -1});
    trace_writer_event(writer, &(struct event){.start = INT64_MAX, .duration = INT64_MAX});
    trace_writer_event(writer, &(struct event){.track = 1});
    trace_writer_event(writer, &(struct event){.site = 1});
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    SCOPED(vector) struct event_list events = read_track(trace, 0);
    assert_int_equal(events.count, 3);
    assert_true(events.items[0].start == -TIME_LIMIT && event_end(&events.items[0]) == TIME_LIMIT);
    assert_true(events.items[1].start == 5 && events.items[1].duration == 0);
    assert_true(events.items[2].start == TIME_LIMIT && events.items[2].duration == 0);
    assert_int_equal(trace_dropped(trace), 2);
}

TEST(flushed_events_outlive_the_writer)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    trace_writer_event(writer, &(struct event){.start = 10, .duration = 5});
    trace_writer_flush(writer);
    trace_writer_event(writer, &(struct event){.start = 20, .duration = 5});
    trace_writer_abandon(writer);
    SCOPED(trace) struct trace *trace = open_path(file.path);
    assert_false(trace->complete);
    assert_int_equal(count_readable(trace), 1);
    assert_true(trace->window.start == 10 && trace->window.end == 15);
}

TEST(thousands_of_tracks_are_written_out_without_a_flush)
{
    enum {
        TRACKS = 3000,
        EVENTS = 1200000,
        MOST_HELD = 1 << 19,
    };
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, TRACKS);
    for (int i = 0; i < EVENTS; i++)
        trace_writer_event(writer, &(struct event){.start = i, .track = i % TRACKS});
    SCOPED(trace) struct trace *so_far = open_path(file.path);
    assert_in_range(so_far->events, EVENTS - MOST_HELD, EVENTS);
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    assert_int_equal(count_readable(trace), EVENTS);
}

/** Writes `count` events to a file that may grow to `limit`. */
static struct error *write_within(const struct scratch_file *file, rlim_t limit, size_t count)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max});
    uint64_t seed = 1;
    struct trace_writer *writer = writer_with_tracks(file, 2);
    free(write_random(writer, &seed, count, 2, 20).items);
    struct arg late = {"step_boundary", ARG_TEXT, .text = "optimizer.step"};
    struct trace_process process = {.pid = 5, .args = trace_writer_args(writer, &late, 1)};
    trace_writer_update_process(writer, 0, &process);
    trace_writer_window(writer, &(struct trace_window){1, 2, "late"});
    struct error *error = trace_writer_close(writer);
    setrlimit(RLIMIT_FSIZE, &usual);
    return error;
}

TEST(a_full_disk_costs_counted_events_and_no_metadata)
{
    enum {
        EVENTS = 2000
    };
    SCOPED(scratch_file) struct scratch_file roomy = scratch_file_new(NULL, 0);
    assert_ok(write_within(&roomy, RLIM_INFINITY, EVENTS));
    size_t needed = size_of_file(&roomy);
    // Finely at first, where the end chunk and the last metadata are what does not fit.
    for (size_t missing = 1; missing < needed - 400; missing += 1 + missing / 16) {
        SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
        SCOPED(error) struct error *error = write_within(&file, needed - missing, EVENTS);
        assert_int_equal(error ? error->os_errno : 0, EFBIG);
        SCOPED(trace) struct trace *trace = open_path(file.path);
        assert_true(trace->complete);
        assert_int_equal(count_readable(trace) + trace_dropped(trace), EVENTS);
        assert_true(size_of_file(&file) + 8192 > needed - missing);
        assert_string_equal(trace->window.note, "late");
        assert_non_null(trace_text_arg(trace, trace->processes.items[0].args, "step_boundary"));
        assert_true(!trace->lost || strstr(trace->lost_reason, strerror(EFBIG)));
    }
}

TEST(a_closed_pipe_is_a_failure_and_not_a_hang)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    signal(SIGPIPE, SIG_IGN);
    struct trace_writer *writer;
    assert_ok(trace_writer_open(ends[1], "pipe", &writer));
    close(ends[0]);
    sample_write(writer);
    assert_non_null(trace_writer_failure(writer));
    SCOPED(error) struct error *error = trace_writer_close(writer);
    assert_int_equal(error ? error->os_errno : 0, EPIPE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_gives_exactly_the_selected_events_in_order),
        cmocka_unit_test(equal_spans_come_outermost_first_and_equal_instants_as_added),
        cmocka_unit_test(impossible_times_are_clamped_and_undefined_ids_counted),
        cmocka_unit_test(flushed_events_outlive_the_writer),
        cmocka_unit_test(thousands_of_tracks_are_written_out_without_a_flush),
        cmocka_unit_test(a_full_disk_costs_counted_events_and_no_metadata),
        cmocka_unit_test(a_closed_pipe_is_a_failure_and_not_a_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
