// The writing of a store, on made-up clocks.
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "trace/cursor.h"
#include "trace/store/layout.h"
#include "trace/store/read.h"
#include "unit/unit.h"
#include "watch/push_profiles.h"

#define WALL_START (1800000000 * SECOND)
#define PERIOD (20 * MILLISECOND)
#define MEGABYTE INT64_C(1000000)

static const struct store_limits roomy = {UINT64_C(1) << 40, 1000 * HOUR};

static char scratch[64];
static struct store_clock now;
static struct store *store;
static uint32_t handle;

static int enter_scratch(void **state)
{
    (void)state;
    snprintf(scratch, sizeof(scratch), "/tmp/test_store.XXXXXX");
    now = (struct store_clock){500 * SECOND, WALL_START};
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int leave_scratch(void **state)
{
    (void)state;
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void begin(struct store_limits limits)
{
    assert_ok(store_open_made_up("store", limits, &now, &store));
    handle = store_begin_process(store, &(struct store_process){7, UNKNOWN, 3, WALL_START - SECOND,
                                                                "train", "worker", "a,b}", NULL});
}

static void pass(int64_t time)
{
    now.now += time;
    now.wall += time;
    store_tend(store);
}

static void sample(enum store_source source, int64_t time, const char *name)
{
    const struct symbol frames[] = {{.name = name}, {"main", "train.py", 9, NULL, 0}};
    store_sample(store, handle,
                 &(struct store_sample){source, time, PERIOD, 0, "python", frames, 2});
}

/** Names that are new and do not compress. */
static void add_noise(size_t count)
{
    static uint64_t seed;
    for (char name[32]; count--;) {
        snprintf(name, sizeof(name), "%" PRIx64, next_random(&seed));
        sample(STORE_CPU, now.now, name);
    }
}

static struct trace *read_all(void)
{
    struct trace *trace = NULL;
    assert_ok(store_read("store", (struct store_choice){0}, &trace));
    return trace;
}

static struct trace *open_segment(size_t index)
{
    SCOPED(segments) segment_list segments = {0};
    assert_ok(store_segments("store", &segments));
    assert_true(index < segments.count);
    struct trace *trace = NULL;
    assert_ok(trace_open(&(const char *){segments.items[index].path}, 1, &trace));
    return trace;
}

struct tally {
    size_t count;
    int64_t time;
    struct event first, last;
};

static struct tally tally(const struct trace *trace, enum event_kind kind)
{
    struct tally sum = {0};
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, 0, KIND_BIT(kind)));
    for (const struct event *event; (event = cursor_next(events));) {
        sum.first = sum.count++ ? sum.first : *event;
        sum.last = *event;
        sum.time += event->duration;
    }
    assert_ok(cursor_failure(events));
    return sum;
}

struct extent {
    size_t count;
    uint64_t bytes;
    int64_t from;
};

static struct extent extent(void)
{
    SCOPED(segments) segment_list segments = {0};
    assert_ok(store_segments("store", &segments));
    struct extent sum = {segments.count, 0, segments.count ? segments.items[0].from : 0};
    VECTOR_EACH (segment, &segments)
        sum.bytes += segment->size;
    return sum;
}

static void make_file(const char *path, off_t size)
{
    SCOPED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(ftruncate(fd, size), 0);
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

TEST(each_segment_stands_alone)
{
    begin(roomy);
    store_status(store, handle, STORE_GPU, SOURCE_UNAVAILABLE, "no CUPTI");
    store_dropped(store, handle, STORE_GPU, 4);
    store_device(store, handle, 2, "H100");
    store_level(store, handle, 2, "power", "W", now.now, 300);
    uint32_t ended = store_begin_process(store, &(struct store_process){.pid = 8});
    store_end_process(store, ended);
    for (int64_t time = 0; time < HOUR + 700 * SECOND; time += 70 * SECOND) {
        pass(70 * SECOND);
        store_observed(store, handle, STORE_CPU, now.now - 70 * SECOND, now.now);
        store_step(store, handle, now.now - 70 * SECOND, now.now - SECOND);
        store_step(store, ended, now.now - SECOND, now.now);
        sample(STORE_CPU, now.now - SECOND, "late");
    }
    assert_ok(store_close(store));

    assert_int_equal(extent().count, 2);
    SCOPED(trace) struct trace *first = open_segment(0), *second = open_segment(1);
    assert_true(first->complete && second->complete);
    int64_t boundary = second->anchors.items[0].time;
    assert_int_equal(first->window.end, boundary);
    assert_int_equal(first->processes.count, 2);
    assert_int_equal(trace_dropped(first), 4);
    assert_int_equal(trace_dropped(second), 0);
    assert_int_equal(second->processes.count, 1);
    assert_int_equal(second->processes.items[0].rank, 3);
    assert_string_equal(second->sources.items[0].reason, "no CUPTI");
    assert_string_equal(second->devices.items[0].name, "H100");
    assert_int_equal(tally(second, EVENT_COUNTER).first.start, boundary);
    assert_memory_equal(&(int64_t){tally(second, EVENT_COUNTER).first.value}, &(double){300}, 8);

    // What came after the first had ended still went into it.
    assert_int_equal(tally(first, EVENT_SAMPLE).last.start, boundary - SECOND);
    assert_int_equal(tally(second, EVENT_STEP).first.value, tally(first, EVENT_STEP).count);
    assert_int_equal(tally(first, EVENT_OBSERVED).count, 1);
    assert_int_equal(tally(first, EVENT_OBSERVED).time, boundary - first->anchors.items[0].time);
    assert_int_equal(tally(second, EVENT_OBSERVED).time, now.now - boundary);
}

TEST(steps_keep_their_length_to_a_percent_and_never_overlap)
{
    begin(roomy);
    uint64_t seed = 1;
    int64_t lengths[2000];
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        lengths[i] = (int64_t)(300000 + next_random(&seed) % 300000) << next_random(&seed) % 6;
        pass(lengths[i]);
        store_step(store, handle, now.now - lengths[i], now.now);
    }
    assert_ok(store_close(store));

    SCOPED(trace) struct trace *trace = read_all();
    SCOPED(cursor)
    struct cursor *steps = cursor_open(trace, select_process(trace, 0, KIND_BIT(EVENT_STEP)));
    int64_t last_end = INT64_MIN;
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const struct event *step = cursor_next(steps);
        assert_non_null(step);
        assert_in_range(step->duration, lengths[i] * 99 / 100, lengths[i] * 101 / 100);
        assert_true(step->start >= last_end);
        last_end = event_end(step);
    }
}

TEST(the_disk_is_never_far_behind)
{
    begin(roomy);
    pass(HOUR - 20 * SECOND);
    sample(STORE_CPU, now.now, "work");
    assert_true(store_sync(store, INT64_MAX));
    for (int second = 0; second < 50; second++) {
        sample(STORE_CPU, now.now, "work");
        pass(SECOND);
        SCOPED(trace) struct trace *trace = read_all();
        assert_in_range(now.wall - tally(trace, EVENT_SAMPLE).last.start, 0, 6 * SECOND);
    }
    assert_ok(store_close(store));
}

TEST(a_deleted_segment_is_followed_by_a_new_one)
{
    begin(roomy);
    assert_int_equal(unlink("store/segments/1800000000000.tap"), 0);
    pass(SECOND);
    pass(SECOND);
    sample(STORE_CPU, now.now, "work");
    pass(SECOND);
    SCOPED(trace) struct trace *trace = read_all();
    assert_int_equal(tally(trace, EVENT_SAMPLE).count, 1);
    assert_ok(store_close(store));
}

TEST(a_reader_outlasts_rewriting_and_deleting)
{
    begin((struct store_limits){roomy.bytes, 24 * HOUR});
    for (int i = 0; i < 6; i++) {
        sample(STORE_CPU, now.now, "first");
        pass(5 * SECOND);
        sample(STORE_CPU, now.now, "second");
        pass(HOUR / 2 - 5 * SECOND);
    }
    SCOPED(trace) struct trace *trace = read_all(), *before = open_segment(2);
    pass(60 * SECOND);
    SCOPED(trace) struct trace *after = open_segment(2);
    assert_true(!before->complete && after->complete);
    assert_int_equal(tally(trace, EVENT_SAMPLE).count, 12);
    pass(21 * HOUR);
    assert_int_equal(extent().from, WALL_START + HOUR);
    assert_int_equal(tally(trace, EVENT_SAMPLE).count, 12);
    assert_ok(store_close(store));
}

TEST(the_size_holds_and_only_our_files_go)
{
    begin((struct store_limits){MEGABYTE, roomy.age});
    const char *const foreign[] = {"store/notes", "store/segments/mine.tap",
                                   "store/segments/1700000000000.tap.bak",
                                   "store/incidents/1700000000000-slow-7/notes"};
    mkdir("store/incidents/1700000000000-slow-7", 0700);
    make_file("store/incidents/1700000000000-slow-7/slow.tap", 1000);
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        make_file(foreign[i], MEGABYTE);
    mkdir("elsewhere", 0700);
    make_file("elsewhere/slow.tap", 1000);
    assert_int_equal(symlink("../../elsewhere", "store/incidents/1700000000000-hang-8"), 0);
    for (int i = 0; i < 80; i++) {
        add_noise(1000);
        pass(5 * SECOND);
        assert_true(extent().bytes <= MEGABYTE);
    }
    assert_true(extent().bytes > MEGABYTE / 2 && extent().from > WALL_START);
    assert_int_equal(store_health(store).bytes, extent().bytes);
    assert_int_equal(store_health(store).lost_events, 0);
    assert_ok(store_close(store));
    assert_false(exists("store/incidents/1700000000000-slow-7/slow.tap"));
    assert_true(exists("elsewhere/slow.tap"));
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        assert_true(exists(foreign[i]));
}

TEST(a_large_incident_goes_before_the_history)
{
    begin((struct store_limits){MEGABYTE, roomy.age});
    sample(STORE_CPU, now.now, "kept");
    pass(HOUR);
    pass(60 * SECOND);
    mkdir("store/incidents/1800003660000-slow-7", 0700);
    make_file("store/incidents/1800003660000-slow-7/slow.tap", 2 * MEGABYTE);
    make_file("store/incidents/1800003660000-slow-7/" INCIDENT_FILE, 10);
    pass(60 * SECOND);
    assert_false(exists("store/incidents/1800003660000-slow-7"));
    assert_int_equal(extent().from, WALL_START);
    assert_ok(store_close(store));
}

TEST(the_age_holds_when_idle_and_after_a_reboot)
{
    struct store_limits limits = {roomy.bytes, HOUR};
    begin(limits);
    mkdir("store/incidents/1800000000000-hang-7", 0700);
    make_file("store/incidents/1800000000000-hang-7/" INCIDENT_FILE, 10);
    for (int minute = 1; minute <= 90; minute++) {
        pass(60 * SECOND);
        assert_in_range(now.wall - extent().from, MIN(minute, 50) * 60 * SECOND, HOUR);
        assert_int_equal(exists("store/incidents/1800000000000-hang-7"), minute <= 60);
    }
    assert_ok(store_close(store));
    make_file("store/segments/1800005400001.packing", 10);
    now = (struct store_clock){SECOND, now.wall + 2 * HOUR};
    begin(limits);
    assert_int_equal(extent().from, now.wall);
    assert_false(exists("store/segments/1800005400001.packing"));
    assert_ok(store_close(store));
}

TEST(times_follow_the_wall_clock)
{
    begin((struct store_limits){roomy.bytes, 24 * HOUR});
    const int64_t leaps[] = {100 * HOUR, -100 * HOUR - 3 * SECOND, 2 * HOUR};
    int64_t times[COUNT_OF(leaps)];
    for (size_t i = 0; i < COUNT_OF(leaps); i++) {
        now.wall += leaps[i];
        pass(SECOND); // the second leap ends where the first segment began
        sample(STORE_CPU, now.now, "work");
        times[i] = now.wall;
        pass(SECOND);
    }
    assert_ok(store_close(store));
    assert_int_equal(extent().count, 4);
    for (size_t i = 0; i < COUNT_OF(leaps); i++) {
        SCOPED(trace) struct trace *trace = NULL;
        assert_ok(
            store_read("store", (struct store_choice){times[i], times[i] + SECOND, 0, 0}, &trace));
        assert_int_equal(tally(trace, EVENT_SAMPLE).first.start, times[i]);
    }
}

TEST(a_crowd_of_threads_shares_a_track)
{
    begin(roomy);
    for (int round = 0; round < 2; round++)
        for (int32_t thread = 206; thread >= 7; thread--)
            store_sample(store, handle,
                         &(struct store_sample){STORE_CPU, now.now, PERIOD, thread, "python",
                                                &(struct symbol){.name = "work"}, 1});
    pass(SECOND);
    assert_ok(store_close(store));
    SCOPED(trace) struct trace *trace = read_all();
    assert_int_equal(tally(trace, EVENT_SAMPLE).count, 400);
    assert_int_equal(trace->tracks.count, 18);
    assert_string_equal(trace->tracks.items[16].name, "other threads");
    assert_int_equal(trace->tracks.items[17].id, 7);
}

TEST(a_large_dictionary_ends_a_segment)
{
    begin(roomy);
    size_t added = 0;
    for (; extent().count == 1; added += 10000) {
        assert_true(added < 300000);
        add_noise(10000);
        pass(SECOND);
    }
    pass(60 * SECOND); // waits for the first to be rewritten, as closing does only for so long
    assert_ok(store_close(store));
    assert_true(extent().count > 1);
    SCOPED(trace) struct trace *trace = read_all();
    assert_int_equal(tally(trace, EVENT_SAMPLE).count, added);
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
}

TEST(what_a_stalled_disk_cannot_take_is_counted)
{
    begin((struct store_limits){2 * MEGABYTE, roomy.age});
    limit_file_size(5000);
    size_t added = 0;
    for (; added < 200000; added += 1000) {
        add_noise(1000);
        store_observed(store, handle, STORE_CPU, now.now, now.now + SECOND);
        pass(SECOND);
    }
    struct store_health stalled = store_health(store);
    limit_file_size(RLIM_INFINITY);
    assert_non_null(strstr(stalled.failure, "cannot write"));
    assert_in_range(stalled.lost_events, added / 2, added - 1000);
    pass(5 * SECOND);
    pass(5 * SECOND);
    assert_string_equal(store_health(store).failure, "");
    add_noise(1000);
    assert_ok(store_close(store));

    SCOPED(trace) struct trace *trace = read_all();
    assert_int_equal(trace->lost, stalled.lost_events);
    assert_int_equal(tally(trace, EVENT_SAMPLE).count + trace->lost, added + 1000);
    assert_true(tally(trace, EVENT_OBSERVED).time <= 100 * SECOND);
}

static bool pprof_mentions(const struct push_profile *profile, const char *text)
{
    char plain[4096];
    z_stream stream = {.next_in = profile->pprof.data,
                       .avail_in = profile->pprof.size,
                       .next_out = (Bytef *)plain,
                       .avail_out = sizeof(plain)};
    assert_int_equal(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&stream);
    return memmem(plain, stream.total_out, text, strlen(text)) != NULL;
}

TEST(cpu_and_gpu_are_pushed_apart)
{
    begin(roomy);
    store_begin_process(store, &(struct store_process){.pid = 8});
    store_observed(store, handle, STORE_GPU, now.now, now.now + SECOND);
    sample(STORE_CPU, now.now, "tokenize");
    sample(STORE_GPU, now.now, "sgemm");
    sample(STORE_CPU, now.now + 15 * SECOND, "later");
    pass(20 * SECOND);
    push_profile_list profiles = {0};
    assert_ok(push_profiles_read("store", WALL_START, WALL_START + 15 * SECOND, &profiles));
    assert_int_equal(profiles.count, 2);
    struct push_profile *cpu = &profiles.items[0], *gpu = &profiles.items[1];
    assert_true(pprof_mentions(cpu, "tokenize") && !pprof_mentions(cpu, "gpu"));
    assert_false(pprof_mentions(cpu, "later"));
    assert_true(pprof_mentions(gpu, "sgemm") && !pprof_mentions(gpu, "cpu"));
    assert_non_null(strstr(buffer_string(&gpu->query),
                           "%2Crank%3D3%2Cjob%3Da_b_%7D&from=1800000000&until=1800000015&"));
    push_profiles_free(&profiles);
    assert_ok(store_close(store));
}

int main(void)
{
#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(each_segment_stands_alone),
        IN_SCRATCH(steps_keep_their_length_to_a_percent_and_never_overlap),
        IN_SCRATCH(the_disk_is_never_far_behind),
        IN_SCRATCH(a_deleted_segment_is_followed_by_a_new_one),
        IN_SCRATCH(a_reader_outlasts_rewriting_and_deleting),
        IN_SCRATCH(the_size_holds_and_only_our_files_go),
        IN_SCRATCH(a_large_incident_goes_before_the_history),
        IN_SCRATCH(the_age_holds_when_idle_and_after_a_reboot),
        IN_SCRATCH(times_follow_the_wall_clock),
        IN_SCRATCH(a_crowd_of_threads_shares_a_track),
        IN_SCRATCH(a_large_dictionary_ends_a_segment),
        IN_SCRATCH(what_a_stalled_disk_cannot_take_is_counted),
        IN_SCRATCH(cpu_and_gpu_are_pushed_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
