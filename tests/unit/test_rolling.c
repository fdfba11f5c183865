#include <math.h>

#include "base/clock.h"
#include "record/steps/rolling.h"
#include "unit/trace_checks.h"

static void add_calls(struct trace_writer *writer, int64_t from, int64_t to)
{
    for (int64_t time = from; time < to; time += 10)
        trace_writer_event(writer, &(struct event){time, 5, .value = time});
}

TEST(only_what_touches_a_wanted_window_is_written)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&file, 1);
    struct rolling *rolling = rolling_open(writer, 10000);
    for (int64_t time = 0; time < 1000000; time += 1000) {
        add_calls(writer, time, time + 1000);
        if (time == 500000)
            assert_true(rolling_want(rolling, (struct clip_window){time, time + 999}));
        rolling_release(rolling, time);
        assert_true(rolling_discarded_until(rolling) <= time);
    }
    rolling_close(rolling);
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    SCOPED(vector) struct event_list events = read_track(trace, 0);
    assert_int_equal(events.count, 100);
    assert_int_equal(events.items[0].start, 500000);
}

TEST(a_full_buffer_lets_the_oldest_go_and_tells)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    SCOPED(trace_writer) struct trace_writer *writer = writer_with_tracks(&file, 1);
    SCOPED(rolling) struct rolling *rolling = rolling_open(writer, 5000);
    add_calls(writer, 0, 200000);
    assert_int_equal(rolling_discarded_until(rolling), 149995);
    assert_true(rolling_want(rolling, (struct clip_window){0, 200000}));
    rolling_release(rolling, INT64_MAX);
    assert_int_equal(rolling_passed_on(rolling), 5000);
}

TEST(windows_keep_late_gpu_work_and_the_readings_that_held)
{
    SCOPED(scratch_file) struct scratch_file from = scratch_file_new(NULL, 0);
    SCOPED(scratch_file) struct scratch_file to = scratch_file_new(NULL, 0);
    struct trace_writer *writer = writer_with_tracks(&from, 2);
    uint32_t stream = trace_writer_track(writer, &(struct trace_track){0, TRACK_STREAM, 7, 0, ""});
    struct clip_window windows[] = {{100, 200}, {300, 400}};
    struct rolling *rolling = rolling_open(writer, 100);
    trace_writer_event(writer, &(struct event){50, .value = 7, .track = 1, .kind = EVENT_COUNTER});
    rolling_release(rolling, 100);
    assert_true(rolling_want(rolling, windows[0]) && rolling_want(rolling, windows[1]));
    for (int64_t time = 150; time < 400; time += 100) {
        trace_writer_event(writer,
                           &(struct event){time, 1, .link = time, .kind = EVENT_DRIVER_API});
        trace_writer_event(writer, &(struct event){time + 60 * SECOND, 1, .link = time,
                                                   .track = stream, .kind = EVENT_KERNEL});
    }
    rolling_close(rolling);
    assert_ok(trace_writer_close(writer));
    writer = scratch_writer(&to);
    assert_ok(trace_clip_by_plans(from.path, &(struct clip_plan){{windows, 2, 2}}, 1, writer));
    assert_ok(trace_writer_close(writer));

    SCOPED(trace) struct trace *trace = open_path(to.path);
    SCOPED(vector) struct event_list kernels = read_track(trace, stream);
    assert_int_equal(kernels.count, 2);
    assert_int_equal(kernels.items[0].link, 150);
    assert_int_equal(kernels.items[1].link, 350);
    SCOPED(vector) struct event_list readings = read_track(trace, 1);
    assert_int_equal(readings.count, 3);
    double between;
    memcpy(&between, &readings.items[1].value, sizeof(between));
    assert_true(readings.items[0].value == 7 && isnan(between) && readings.items[2].value == 7);
    assert_int_equal(readings.items[2].start, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_touches_a_wanted_window_is_written),
        cmocka_unit_test(a_full_buffer_lets_the_oldest_go_and_tells),
        cmocka_unit_test(windows_keep_late_gpu_work_and_the_readings_that_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
