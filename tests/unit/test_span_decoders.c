// Spans that end on another thread than they began on, and spans that a gap cuts.
#include <fcntl.h>

#include "record/decode/open_spans.h"
#include "unit.h"
#include "wire/nvtx.h"
#include "wire/torch.h"

#define THREADS 8
#define KEYS 5
#define STEPS 2000
#define NO_THREAD (1 << 23)

static struct wire_shared shared;
static struct trace_writer *writer;
static struct feed *feed;
static struct event written[STEPS + 1]; // by start

static bool take(void *unused, const struct event *event)
{
    (void)unused;
    assert_int_equal(written[event->start].start, 0);
    written[event->start] = *event;
    return true;
}

static int open_feed(void **unused)
{
    (void)unused;
    memset(written, 0, sizeof(written));
    assert_ok(trace_writer_open(open("/dev/null", O_WRONLY), "/dev/null", &writer));
    trace_writer_divert(writer, take, NULL);
    uint32_t host = trace_writer_host(writer, &(struct trace_host){0});
    feed = feed_create(&(struct feed_options){
        .shared = &shared,
        .writer = writer,
        .process = trace_writer_process(writer, &(struct trace_process){.host = host}),
    });
    return 0;
}

static int close_feed(void **unused)
{
    (void)unused;
    feed_destroy(feed);
    trace_writer_abandon(writer);
    return 0;
}

struct mark {
    int64_t time;
    uint32_t tid;
    uint64_t key;
    bool begins;
};

/** Keys are used again and again, each by one span at a time. `ends` is by start, 0 if open. */
static void make_marks(struct mark marks[STEPS], int64_t ends[STEPS + 1])
{
    uint64_t seed = 1;
    int64_t starts[KEYS] = {0};
    for (int64_t time = 1; time <= STEPS; time++) {
        uint64_t key = next_random(&seed) % KEYS;
        uint32_t tid = NO_THREAD + next_random(&seed) % THREADS;
        marks[time - 1] = (struct mark){time, tid, key ? -key : 0, !starts[key]};
        if (starts[key])
            ends[starts[key]] = time;
        starts[key] = starts[key] ? 0 : time;
    }
}

static void assert_spans(const struct mark marks[STEPS], const int64_t ends[STEPS + 1])
{
    for (const struct mark *mark = marks; mark < marks + STEPS; mark++) {
        const struct event *span = &written[mark->time];
        assert_int_equal(span->start, mark->begins ? mark->time : 0);
        if (!mark->begins)
            continue;
        assert_int_equal(span->start + span->duration, ends[mark->time] ?: STEPS);
        assert_int_equal(span->flags, ends[mark->time] ? 0 : EVENT_OPEN_END);
    }
}

static void send_operator(void *decoder, const struct mark *mark)
{
    struct wire_torch_begin record = {
        .head = {mark->begins ? WIRE_TORCH_BEGIN : WIRE_TORCH_END, .size = sizeof(record)},
        .time = mark->time,
        .address = mark->key};
    assert_true(
        operator_decoder.decode(decoder, &record.head, (struct record_origin){.tid = mark->tid}));
}

TEST(operators_end_on_other_threads_whichever_is_read_first)
{
    static struct mark marks[STEPS];
    static int64_t ends[STEPS + 1];
    make_marks(marks, ends);
    void *decoder = operator_decoder.create(feed);
    for (int first = 0; first < STEPS; first += 100) {
        // As with gloo, the threads that end them begin none.
        for (int turn = 0; turn < 2; turn++)
            for (struct mark *mark = marks + first; mark < marks + first + 100; mark++)
                if (mark->begins == (turn == first / 100 % 2))
                    send_operator(decoder,
                                  &(struct mark){mark->time, mark->tid + THREADS * mark->begins,
                                                 mark->key, mark->begins});
        operator_decoder.drained(decoder);
    }
    operator_decoder.finish(decoder, STEPS);
    operator_decoder.destroy(decoder);
    assert_spans(marks, ends);
}

static void send_range(void *decoder, const struct mark *mark)
{
    struct wire_nvtx record = {
        .head = {mark->begins ? WIRE_NVTX_START : WIRE_NVTX_END, .size = sizeof(record)},
        .time = mark->time,
        .range = mark->key,
        .tid = mark->tid};
    assert_true(nvtx_decoder.decode(decoder, &record.head, (struct record_origin){0}));
}

TEST(started_ranges_end_on_any_thread)
{
    static struct mark marks[STEPS];
    static int64_t ends[STEPS + 1];
    make_marks(marks, ends);
    void *decoder = nvtx_decoder.create(feed);
    for (const struct mark *mark = marks; mark < marks + STEPS; mark++)
        send_range(decoder, mark);
    nvtx_decoder.finish(decoder, STEPS);
    nvtx_decoder.destroy(decoder);
    assert_spans(marks, ends);
}

TEST(each_gap_cuts_what_is_open_on_every_thread)
{
    void *decoder = nvtx_decoder.create(feed);
    for (int64_t time = 1; time <= 30; time++) {
        if (time % 10)
            send_range(decoder, &(struct mark){time, NO_THREAD + time % THREADS, time, true});
        else
            nvtx_decoder.gap(decoder, (struct record_origin){0}, time);
    }
    send_range(decoder, &(struct mark){31, NO_THREAD, 29, false});
    nvtx_decoder.destroy(decoder);
    for (int64_t time = 1; time <= 30; time++)
        assert_int_equal(written[time].duration, (10 - time % 10) % 10);
}

int main(void)
{
#define WITH_FEED(test) cmocka_unit_test_setup_teardown(test, open_feed, close_feed)
    const struct CMUnitTest tests[] = {
        WITH_FEED(operators_end_on_other_threads_whichever_is_read_first),
        WITH_FEED(started_ranges_end_on_any_thread),
        WITH_FEED(each_gap_cuts_what_is_open_on_every_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
