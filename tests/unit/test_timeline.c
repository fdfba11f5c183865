// The timeline's answers against a brute-force model.
#include <jansson.h>
#include <math.h>
#include <pthread.h>

#include "analysis/timeline/stored.h"
#include "random_timeline.h"
#include "unit.h"

static struct scratch_file file;
static struct model model;
static struct trace *trace;
static struct timeline *timeline;

static struct trace *open_file(void)
{
    struct trace *opened;
    assert_ok(trace_open((const char *[]){file.path}, 1, &opened));
    return opened;
}

static bool refuse(void *context, double done)
{
    (void)context, (void)done;
    return false;
}

/** Every test reads levels that were saved: working them out again would be refused. */
static int set_up(void **state)
{
    (void)state;
    file = scratch_file_new(NULL, 0);
    model = model_new(4, 60000, &file);
    SCOPED(trace) struct trace *first = open_file();
    assert_ok(timeline_derive(first, (struct timeline_progress){0}));
    assert_ok(derived_save(first));
    trace = open_file();
    assert_ok(timeline_open(trace, (struct timeline_progress){refuse, NULL}, &timeline));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    timeline_close(timeline);
    trace_close(trace);
    scoped_model(&model);
    return 0;
}

static json_t *parse(struct error *error, struct buffer *text)
{
    assert_ok(error);
    json_t *answer = json_loadb((const char *)text->data, text->size, 0, NULL);
    assert_non_null(answer);
    buffer_free(text);
    return answer;
}

#define ASK(function, ...)                                                                         \
    ({                                                                                             \
        struct buffer text_ = {0};                                                                 \
        parse(function(__VA_ARGS__, &text_), &text_);                                              \
    })

static int64_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int64_t nanoseconds(const json_t *object, const char *key)
{
    return llround(json_number_value(json_object_get(object, key)) * 1000);
}

/** Reads the entries of a tile's columns, one after the other. */
struct entries {
    const json_t *columns, *names;
    size_t next;
    int64_t row, start;
};

static int64_t field(const struct entries *entries, const char *key)
{
    const json_t *value = json_array_get(json_object_get(entries->columns, key), entries->next - 1);
    assert_non_null(value);
    return json_integer_value(value);
}

static void step_to(struct entries *entries, int64_t row)
{
    entries->next++;
    entries->start = field(entries, "start") + (entries->row == row ? entries->start : 0);
    entries->row = row;
}

static void expect_entry(struct entries *entries, uint32_t row, uint32_t name)
{
    step_to(entries, row);
    assert_int_equal(field(entries, "row"), row);
    assert_int_equal(*json_string_value(json_array_get(entries->names, field(entries, "name"))),
                     'A' + name);
}

static bool is_spent(const struct entries *entries)
{
    return entries->next == json_array_size(json_object_get(entries->columns, "start"));
}

struct tile_check {
    int level;
    int64_t from, to;
    struct entries exact, merged;
    VECTOR(struct model_event) near;
    uint64_t name_counts[MODEL_NAMES + 1];
    bool has_merged;
};

struct bucket {
    struct model_event all; // from the first start to the last end, with the rarest name
    int64_t count, covered;
};

static void check_bucket(struct tile_check *check, struct bucket bucket)
{
    struct model_event all = bucket.all;
    int bits = grain_bits(check->level);
    if (bucket.count == 1 && all.start < check->to &&
        (all.start >= check->from || all.end > check->from)) {
        expect_entry(&check->exact, all.row, all.name);
        assert_int_equal(check->from + check->exact.start, all.start);
        assert_int_equal(field(&check->exact, "duration"), all.end - all.start);
    }
    if (bucket.count < 2 || all.start >= check->to)
        return;
    check->has_merged |= all.end > check->from;
    int64_t start = (all.start - check->from) >> bits, end = (all.end - check->from) >> bits;
    if (start < 0 && end < 0)
        return;
    // One that ends at the very edge may be there or not.
    const json_t *counts = json_object_get(check->merged.columns, "count");
    const json_t *starts = json_object_get(check->merged.columns, "start");
    if (start < 0 && end == 0 &&
        (json_integer_value(json_array_get(starts, check->merged.next)) != start ||
         json_integer_value(json_array_get(counts, check->merged.next)) != bucket.count))
        return;
    expect_entry(&check->merged, all.row, all.name);
    int64_t length = field(&check->merged, "duration");
    assert_int_equal(check->merged.start, start);
    assert_in_range(start + length - end, 0, 1);
    assert_int_equal(field(&check->merged, "count"), bucket.count);
    assert_int_equal(field(&check->merged, "rare"), all.name == MODEL_NAMES);
    // Within a grain and a half, which is a third of a pixel at most.
    double shown = (double)(field(&check->merged, "busy") * length) / 100;
    assert_true(fabs(shown - ldexp((double)bucket.covered, -bits)) <= 1.5);
}

static void check_row(struct tile_check *check, uint32_t row)
{
    struct bucket bucket = {0};
    int64_t width = INT64_C(1) << check->level;
    VECTOR_EACH (event, &check->near) {
        if (event->row != row)
            continue;
        bool is_short = event->end - event->start < width;
        if (bucket.count && (!is_short || (event->start ^ bucket.all.start) >> check->level)) {
            check_bucket(check, bucket);
            bucket.count = 0;
        }
        if (!bucket.count)
            bucket = (struct bucket){.all = *event};
        bucket.count++;
        bucket.covered += event->end - event->start;
        bucket.all.end = event->end;
        uint64_t own = check->name_counts[event->name], least = check->name_counts[bucket.all.name];
        if (own < least || (own == least && event->name < bucket.all.name))
            bucket.all.name = event->name;
    }
    check_bucket(check, bucket);
}

static void check_points(struct tile_check *check, struct entries points)
{
    const struct model_event *events = model.lanes[MODEL_COUNTER].items;
    size_t at = vector_count_up_to(&model.lanes[MODEL_COUNTER], start, check->from - 1);
    size_t end = vector_count_up_to(&model.lanes[MODEL_COUNTER], start, check->to - 1);
    if (at) {
        step_to(&points, 0);
        assert_int_equal(check->from + points.start, events[at - 1].start);
        assert_int_equal(field(&points, "last"), events[at - 1].value);
    }
    while (at < end) {
        size_t first = at;
        int64_t low = INT64_MAX, high = INT64_MIN;
        for (; at < end && !((events[at].start ^ events[first].start) >> check->level); at++) {
            low = MIN(low, events[at].value);
            high = MAX(high, events[at].value);
        }
        check->has_merged |= at - first > 1;
        step_to(&points, 0);
        assert_int_equal(check->from + points.start, events[first].start);
        assert_int_equal(field(&points, "min"), low);
        assert_int_equal(field(&points, "max"), high);
        assert_int_equal(field(&points, "last"), events[at - 1].value);
    }
    assert_true(is_spent(&points));
}

static void check_tile(struct timeline *of, int level, int64_t index)
{
    json_t *tile = ASK(timeline_tile, of, level, index, (struct lane_list){0});
    int64_t length = INT64_C(1) << (level + TILE_BUCKET_BITS);
    for (int lane = 0; lane < MODEL_LANES; lane++) {
        const json_t *answer = json_array_get(json_object_get(tile, "lanes"), lane);
        const json_t *names = json_object_get(tile, "names");
        struct tile_check check = {level, index * length, (index + 1) * length,
                                   .exact = {json_object_get(answer, "slices"), names, .row = -1},
                                   .merged = {json_object_get(answer, "merged"), names, .row = -1}};
        uint32_t rows = 0;
        VECTOR_EACH (event, &model.lanes[lane]) {
            check.name_counts[event->name]++;
            if (event->start >= check.to || event->end < check.from - (INT64_C(2) << level))
                continue;
            assert_true(vector_push(&check.near, *event));
            rows = MAX(rows, event->row + 1);
        }
        if (lane == MODEL_COUNTER)
            check_points(&check, (struct entries){json_object_get(answer, "points"), .row = -1});
        for (uint32_t row = 0; row < rows && lane != MODEL_COUNTER; row++)
            check_row(&check, row);
        vector_free(&check.near);
        assert_true(is_spent(&check.exact) && is_spent(&check.merged));
        bool is_exact = json_is_true(json_object_get(answer, "exact"));
        assert_false(is_exact && check.has_merged);
        assert_true(is_exact || level > 0);
    }
    json_decref(tile);
}

static const struct model_event *any_event(int lane)
{
    return &model.lanes[lane].items[model_below(&model, (int64_t)model.lanes[lane].count)];
}

static void check_all_levels(struct timeline *of)
{
    for (int level = 0; level < 24; level++) {
        check_tile(of, level, -1);
        int64_t last = -1;
        for (int lane = 0; lane < 2 * MODEL_LANES; lane++) {
            int64_t index = any_event(lane / 2)->start >> (level + TILE_BUCKET_BITS);
            if (index != last) // at the top levels, one tile holds all
                check_tile(of, level, index);
            last = index;
        }
    }
    check_tile(of, TILE_MAX_LEVEL, 0);
}

TEST(tiles_show_every_event_in_its_row_at_every_level)
{
    assert_true(derived_has(trace, page_key(3)));
    check_all_levels(timeline);
}

TEST(without_their_pages_tiles_come_from_the_events_and_agree)
{
    SCOPED(trace) struct trace *damaged = open_file();
    for (uint64_t blob = 0; derived_has(damaged, page_key(blob)); blob++)
        assert_ok(derived_put(damaged, page_key(blob), "\x05junk", 5));
    SCOPED(timeline) struct timeline *other = NULL;
    assert_ok(timeline_open(damaged, (struct timeline_progress){refuse, NULL}, &other));
    check_all_levels(other);
}

TEST(a_damaged_directory_is_made_again)
{
    SCOPED(trace) struct trace *damaged = open_file();
    assert_ok(derived_put(damaged, directory_key(0), "\x05junk", 5));
    SCOPED(timeline) struct timeline *other = NULL;
    SCOPED(error)
    struct error *error = timeline_open(damaged, (struct timeline_progress){refuse, NULL}, &other);
    assert_non_null(error);
    assert_ok(timeline_open(damaged, (struct timeline_progress){0}, &other));
    check_tile(other, 16, 0);
}

TEST(several_files_use_the_levels_that_each_holds)
{
    SCOPED(scratch_file) struct scratch_file second = scratch_file_new(NULL, 0);
    SCOPED(model) struct model small = model_new(5, 100, &second);
    SCOPED(trace) struct trace *both = NULL;
    SCOPED(timeline) struct timeline *other = NULL;
    assert_ok(trace_open((const char *[]){file.path, second.path}, 2, &both));
    assert_ok(timeline_open(both, (struct timeline_progress){refuse, NULL}, &other));
    check_tile(other, 15, 0);
}

static void expect_place(const json_t *place, int lane, const struct model_event *event)
{
    assert_int_equal(json_is_null(place), !event);
    if (!event)
        return;
    assert_int_equal(number(place, "lane"), lane);
    assert_int_equal(number(place, "row"), event->row);
    assert_int_equal(nanoseconds(place, "start_us"), event->start);
    assert_int_equal(nanoseconds(place, "duration_us"), event->end - event->start);
    assert_int_equal(*json_string_value(json_object_get(place, "name")), 'A' + event->name);
}

static const struct model_event *neighbour(int lane, const struct model_event *event, int direction)
{
    for (size_t at = event - model.lanes[lane].items + direction; at < model.lanes[lane].count;
         at += direction)
        if (model.lanes[lane].items[at].row == event->row)
            return &model.lanes[lane].items[at];
    return NULL;
}

TEST(every_event_is_found_with_its_neighbours)
{
    for (int i = 0; i < 2000; i++) {
        int lane = i % 2;
        const struct model_event *event = any_event(lane);
        struct position at = {event->start + (event->end - event->start) / 2, lane, event->row};
        json_t *answer = ASK(timeline_event, timeline, at, 0);
        expect_place(answer, lane, event);
        expect_place(json_object_get(answer, "previous"), lane, neighbour(lane, event, -1));
        expect_place(json_object_get(answer, "next"), lane, neighbour(lane, event, 1));
        assert_in_range(nanoseconds(answer, "self_us"), 0, event->end - event->start);
        json_decref(answer);
    }
}

TEST(an_area_sums_what_lies_within_it)
{
    for (int i = 0; i < 40; i++) {
        uint32_t lane = i % 2;
        int64_t from = any_event(lane)->start, to = from + 1 + model_below(&model, 1 << (i % 27));
        int64_t counts[MODEL_NAMES + 1] = {0}, totals[MODEL_NAMES + 1] = {0};
        int64_t reaches[MODEL_NAMES + 1];
        for (int name = 0; name <= MODEL_NAMES; name++)
            reaches[name] = from;
        VECTOR_EACH (event, &model.lanes[lane])
            if (event->start < to && (event->start >= from || event->end > from)) {
                counts[event->name]++;
                int64_t *reach = &reaches[event->name], end = MIN(event->end, to);
                totals[event->name] += MAX(end - MAX(event->start, *reach), 0);
                if (lane == MODEL_THREAD) // a call within itself counts once
                    *reach = MAX(*reach, end);
            }
        SCOPED(table) struct table *table = NULL;
        assert_ok(timeline_area(timeline, (struct time_range){from, to},
                                (struct lane_list){&lane, 1}, NULL, &table));
        for (size_t row = 0; row < table->rows.count; row++) {
            int name = *table_cell(table, row, "name").text - 'A';
            counts[name] -= table_cell(table, row, "count").integer;
            assert_int_equal(table_cell(table, row, "total_us").integer, totals[name]);
            assert_in_range(table_cell(table, row, "self_us").integer, 0, totals[name]);
        }
        for (int name = 0; name <= MODEL_NAMES; name++)
            assert_int_equal(counts[name], 0);
    }
}

TEST(an_abandoned_area_stops)
{
    atomic_bool abandoned = true;
    SCOPED(table) struct table *table = NULL;
    SCOPED(error)
    struct error *error = timeline_area(timeline, (struct time_range){0, model.end},
                                        (struct lane_list){0}, &abandoned, &table);
    assert_non_null(error);
}

static int by_position(const void *left, const void *right)
{
    const struct position *a = left, *b = right;
    return a->time != b->time   ? COMPARE(a->time, b->time)
           : a->lane != b->lane ? COMPARE(a->lane, b->lane)
                                : COMPARE(a->row, b->row);
}

static void expect_position(const json_t *place, struct position expected)
{
    assert_int_equal(nanoseconds(place, "start_us"), expected.time);
    assert_int_equal(number(place, "lane"), expected.lane);
    assert_int_equal(number(place, "row"), expected.row);
}

TEST(search_steps_through_all_matches_and_wraps_around)
{
    for (uint32_t name = 1; name <= MODEL_NAMES; name++) {
        SCOPED(vector) VECTOR(struct position) all = {0};
        for (int lane = 0; lane < MODEL_COUNTER; lane++)
            VECTOR_EACH (event, &model.lanes[lane])
                if (event->name == name)
                    assert_true(
                        vector_push(&all, (struct position){event->start, lane, event->row}));
        vector_sort(&all, by_position);
        for (size_t i = 0; i < 40 && all.count; i++) {
            size_t at =
                i < 2 ? i * (all.count - 1) : (size_t)model_below(&model, (int64_t)all.count);
            json_t *answer = ASK(timeline_search, timeline, (char[]){'a' + name, 0}, all.items[at]);
            assert_int_equal(number(answer, "count"), all.count);
            assert_int_equal(number(answer, "next_number"), (at + 1) % all.count + 1);
            assert_int_equal(number(answer, "previous_number"), at ? at : all.count);
            expect_position(json_object_get(answer, "next"), all.items[(at + 1) % all.count]);
            expect_position(json_object_get(answer, "previous"),
                            all.items[(at + all.count - 1) % all.count]);
            json_decref(answer);
        }
    }
}

TEST(the_furthest_times_and_deepest_stacks_are_survived)
{
    SCOPED(scratch_file) struct scratch_file odd = scratch_file_new(NULL, 0);
    SCOPED(model) struct model extreme = {.end = 1000};
    int64_t first = -TIME_LIMIT - MODEL_ORIGIN, last = TIME_LIMIT - MODEL_ORIGIN;
    for (int i = 0; i < MAX_ROWS + 10; i++)
        model_add(&extreme, MODEL_THREAD, i, 5000 - i);
    for (int lane = MODEL_STREAM; lane < MODEL_LANES; lane++)
        for (int64_t i = 0; i < 3000; i++) {
            int64_t time = i % 3 == 0 ? first + i : i % 3 == 1 ? last - i - 9 : TIMELINE_LIMIT - i;
            model_add(&extreme, lane, time, time + (lane == MODEL_STREAM));
        }
    model_add(&extreme, MODEL_STREAM, first, last);
    extreme.end = 1000;
    model_write(&extreme, &odd);
    SCOPED(trace) struct trace *opened = NULL;
    SCOPED(timeline) struct timeline *other = NULL;
    assert_ok(trace_open((const char *[]){odd.path}, 1, &opened));
    assert_ok(timeline_open(opened, (struct timeline_progress){0}, &other));
    struct buffer text = {0};
    buffer_text(&text, "{\"\":0");
    struct error *error = timeline_pack(other, 1 << 16, &text);
    buffer_text(&text, "}");
    json_t *packed = parse(error, &text);
    const json_t *lanes = json_object_get(json_object_get(packed, "timeline/layout"), "lanes");
    assert_int_equal(number(json_array_get(lanes, MODEL_THREAD), "too_deep"), 10);
    assert_int_equal(number(json_array_get(lanes, MODEL_STREAM), "events"), 3001);
    json_decref(packed);
}

static void *read_tiles(void *shared)
{
    struct buffer *text = calloc(1, sizeof(*text));
    for (int64_t index = 0; text && index <= model.end >> 18; index++)
        error_free(timeline_tile(shared, 10, index, (struct lane_list){0}, text));
    return text;
}

TEST(threads_that_share_a_timeline_get_the_same_tiles)
{
    SCOPED(timeline) struct timeline *shared = NULL;
    assert_ok(timeline_open(trace, (struct timeline_progress){0}, &shared));
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_tiles, shared), 0);
    SCOPED(memory) struct buffer *alone = read_tiles(timeline);
    assert_true(alone->size > model.lanes[MODEL_THREAD].count);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        SCOPED(memory) struct buffer *text = NULL;
        pthread_join(threads[i], (void **)&text);
        assert_int_equal(text->size, alone->size);
        assert_memory_equal(text->data, alone->data, alone->size);
        buffer_free(text);
    }
    buffer_free(alone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_show_every_event_in_its_row_at_every_level),
        cmocka_unit_test(without_their_pages_tiles_come_from_the_events_and_agree),
        cmocka_unit_test(a_damaged_directory_is_made_again),
        cmocka_unit_test(several_files_use_the_levels_that_each_holds),
        cmocka_unit_test(every_event_is_found_with_its_neighbours),
        cmocka_unit_test(an_area_sums_what_lies_within_it),
        cmocka_unit_test(an_abandoned_area_stops),
        cmocka_unit_test(search_steps_through_all_matches_and_wraps_around),
        cmocka_unit_test(the_furthest_times_and_deepest_stacks_are_survived),
        cmocka_unit_test(threads_that_share_a_timeline_get_the_same_tiles),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
