#include <string.h>

#include "base/macros.h"
#include "record/steps/step_match.h"
#include "unit.h"
#include "wire/steps.h"

/** In a loop, '.' is a backward pass whose loss is 1, and a letter is that optimizer's update. */
static void play(struct step_log *log, const char *loop, size_t first, size_t count)
{
    size_t length = strlen(loop), first_update = strspn(loop, ".");
    for (size_t i = first; i < first + count; i++) {
        if (loop[i % length] == '.') {
            struct backward_pass pass = {.time = i, .first_value = i, .value_count = 1};
            assert_true(step_log_add_backward(log, &pass) && step_log_add_value(log, i, 1));
        } else {
            struct update update = {i, loop[i % length], .looped = i % length == first_update};
            assert_true(step_log_add_update(log, &update, "Optimizer.step"));
        }
    }
}

static void assert_whole_steps(const struct step_log *log, const char *loop)
{
    size_t length = strlen(loop), passes = 0;
    for (const char *mark = loop; *mark; mark++)
        passes += *mark == '.';
    for (size_t i = 0; i < step_log_count(log); i++) {
        struct step step = step_log_get(log, i);
        double loss;
        assert_null(step_log_loss(log, &step, &loss));
        assert_true(loss == passes);
        assert_int_equal(step.end - step.start, length);
        assert_int_equal(step.work.update_count, length - passes);
    }
}

static const char *const loops[] = {".a", "....a", ".ab", "...abc", ".a.b", "..a.bc"};

TEST(steps_are_whole_wherever_the_capture_begins)
{
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        size_t length = strlen(loops[i]);
        for (size_t first = length; first < 2 * length; first++) {
            struct step_log log = {0};
            play(&log, loops[i], first, 10 * length - first);
            assert_in_range(step_log_count(&log), 7, 8);
            assert_whole_steps(&log, loops[i]);
            step_log_free(&log);
        }
    }
}

TEST(a_log_that_forgets_stays_small_and_right)
{
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        size_t length = strlen(loops[i]), chunk = 7 * length + 1;
        struct step_log log = {0};
        for (size_t round = 0; round < 100; round++) {
            play(&log, loops[i], length + round * chunk, chunk);
            step_log_forget(&log, step_log_count(&log) - 2);
            assert_int_equal(step_log_count(&log), 2);
            assert_whole_steps(&log, loops[i]);
            assert_in_range(log.passes.count, 2, 3 * length);
            assert_int_equal(log.values.count, log.passes.count);
        }
        step_log_free(&log);
    }
}

TEST(no_step_spans_dropped_marks)
{
    struct step_log log = {0};
    play(&log, "...a", 4, 18);
    step_log_interrupt(&log);
    play(&log, "...a", 41, 15);
    assert_int_equal(step_log_count(&log), 3 + 3);
    assert_whole_steps(&log, "...a");
    step_log_free(&log);
}

TEST(a_loss_is_unknown_until_its_value_arrives)
{
    struct step_log log = {0};
    play(&log, ".a", 2, 2);
    step_log_add_backward(&log, &(struct backward_pass){4, .first_value = 99, .value_count = 1});
    play(&log, ".a", 5, 1);
    struct step step = step_log_get(&log, 0);
    assert_true(step_log_awaits_loss(&log, &step));

    double loss;
    step_log_add_value(&log, 99, 0.25);
    assert_null(step_log_loss(&log, &step, &loss));
    assert_true(loss == 0.25);
    step_log_free(&log);
}

TEST(a_step_in_two_halves_counts_once_it_has_both)
{
    struct step_log log = {0};
    for (size_t i = 0; i < 3; i++) {
        step_log_add_entry(&log, 10 * i, 10 * i + 3, WIRE_ENTRY_MAY_CONTINUE, "execute_model");
        assert_int_equal(step_log_count(&log), i);
        step_log_add_entry(&log, 10 * i + 4, 10 * i + 7, WIRE_ENTRY_CONTINUES, "sample_tokens");
        assert_int_equal(step_log_count(&log), i + 1);
        assert_int_equal(step_log_get(&log, i).end, 10 * i + 7);
    }
    step_log_free(&log);

    log = (struct step_log){0};
    step_log_add_entry(&log, 0, 3, WIRE_ENTRY_MAY_CONTINUE, "execute_model");
    step_log_add_entry(&log, 10, 13, WIRE_ENTRY_MAY_CONTINUE, "execute_model");
    assert_int_equal(step_log_count(&log), 2);
    step_log_free(&log);
}

/** Two ranks that exchange gradients, each held up at random. The second misses the first steps. */
static void play_ranks(struct step_log logs[2], size_t missed, uint64_t *seed)
{
    int64_t now[2] = {0};
    for (size_t i = 0; i < 30; i++) {
        for (size_t rank = 0; rank < 2; rank++)
            now[rank] += 10 + (next_random(seed) % 4 ? 0 : next_random(seed) % 1000);
        int64_t exchanged = MAX(now[0], now[1]) + 10;
        for (size_t rank = 0; rank < 2; rank++) {
            struct backward_pass pass = {.time = now[rank]};
            now[rank] = exchanged + 10 + (next_random(seed) % 4 ? 0 : next_random(seed) % 1000);
            if (rank && i < missed)
                continue;
            step_log_add_backward(&logs[rank], &pass);
            step_log_add_update(&logs[rank], &(struct update){.time = now[rank]}, "update");
        }
    }
}

TEST(ranks_are_matched_however_late_each_is)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 2000; round++) {
        struct step_log logs[2] = {0};
        size_t missed = round % 5;
        play_ranks(logs, missed, &seed);
        assert_int_equal(step_match(&logs[1], &logs[0], 10), 10 - missed);
        assert_int_equal(step_match(&logs[0], &logs[1], 1), 1 + missed);
        step_log_free(&logs[0]);
        step_log_free(&logs[1]);
    }
}

TEST(a_mark_without_a_time_leaves_a_log_active)
{
    struct step_log log = {0};
    assert_true(step_log_add_entry(&log, 1, 2, 0, "step") &&
                step_log_add_entry(&log, 0, 0, 0, "step"));
    assert_true(step_log_is_active(&log));
    assert_true(step_log_add_update(&log, &(struct update){0}, "Optimizer.step"));
    assert_true(step_log_is_active(&log));
    step_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_are_whole_wherever_the_capture_begins),
        cmocka_unit_test(a_log_that_forgets_stays_small_and_right),
        cmocka_unit_test(no_step_spans_dropped_marks),
        cmocka_unit_test(a_loss_is_unknown_until_its_value_arrives),
        cmocka_unit_test(a_step_in_two_halves_counts_once_it_has_both),
        cmocka_unit_test(ranks_are_matched_however_late_each_is),
        cmocka_unit_test(a_mark_without_a_time_leaves_a_log_active),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
