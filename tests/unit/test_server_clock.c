#include "agent/server_clock.h"
#include "base/clock.h"
#include "unit.h"

#define WALL_LEAD (1800000000 * SECOND) // of our wall clock over clock_now

/** The server is `ahead` of our wall clock, holds the request for `wait`, and is 1 ms away. */
static void ask(struct server_clock *clock, int64_t sent, int64_t wait, int64_t ahead)
{
    int64_t answered = sent + MILLISECOND + wait;
    server_clock_note(clock, sent, (answered + WALL_LEAD + ahead) / MICROSECOND,
                      answered + MILLISECOND);
}

TEST(clocks_that_cannot_be_told_apart_are_left_alone)
{
    struct server_clock clock = {0};
    assert_int_equal(server_clock_offset(&clock, WALL_LEAD), 0);
    ask(&clock, SECOND, 0, 700 * MICROSECOND);
    assert_int_equal(server_clock_offset(&clock, WALL_LEAD), 0);
    // Setting our wall clock shows at once.
    assert_int_equal(server_clock_offset(&clock, WALL_LEAD + SECOND), 700 * MICROSECOND - SECOND);
}

TEST(a_drifting_clock_is_followed_through_long_polls)
{
    struct server_clock clock = {0};
    int64_t now = SECOND, ahead = -3600 * SECOND;
    for (int round = 0; round < 1000; round++) {
        if (server_clock_is_vague(&clock))
            ask(&clock, now, 0, ahead);
        now += 10 * MILLISECOND;
        ahead += 25 * SECOND / 20000;
        ask(&clock, now, 25 * SECOND, ahead);
        now += 25 * SECOND + 10 * MILLISECOND;
        assert_true(llabs(server_clock_offset(&clock, WALL_LEAD) - ahead) < 12 * MILLISECOND);
    }
}

TEST(a_step_of_the_servers_clock_during_a_long_poll_asks_for_a_quick_one)
{
    struct server_clock clock = {0};
    ask(&clock, SECOND, 0, 0);
    ask(&clock, 2 * SECOND, 25 * SECOND, 100 * SECOND);
    assert_true(server_clock_is_vague(&clock));
    assert_true(llabs(server_clock_offset(&clock, WALL_LEAD) - 100 * SECOND) < SECOND);
    ask(&clock, 28 * SECOND, 0, 100 * SECOND);
    assert_false(server_clock_is_vague(&clock));
    assert_true(llabs(server_clock_offset(&clock, WALL_LEAD) - 100 * SECOND) <= MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clocks_that_cannot_be_told_apart_are_left_alone),
        cmocka_unit_test(a_drifting_clock_is_followed_through_long_polls),
        cmocka_unit_test(a_step_of_the_servers_clock_during_a_long_poll_asks_for_a_quick_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
