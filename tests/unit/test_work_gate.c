// The gate is part of the probe, which no test links. Its clock is the test's, so no wait is timed.
#include "unit.h"

#include "wire/shared.h"

static _Atomic int64_t moment = 1, readings;

static int64_t read_clock(void)
{
    readings++;
    return moment;
}

#define wire_now read_clock
#include "probe/cuda/work_gate.c" // NOLINT(bugprone-suspicious-include)

static const struct cupti_callback_data entry = {.site = CUPTI_CALL_ENTER},
                                        exit_of_call = {.site = !CUPTI_CALL_ENTER};
static _Atomic bool got_through;

static void *enter(void *unused)
{
    work_gate_note_call(&entry);
    got_through = true;
    return unused;
}

static void *close_gate(void *unused)
{
    work_gate_close();
    got_through = true;
    return unused;
}

/** Starts a thread, and checks that it keeps waiting. */
static pthread_t start_waiter(void *(*run)(void *))
{
    pthread_t thread;
    got_through = false;
    readings = 0;
    assert_int_equal(pthread_create(&thread, NULL, run, NULL), 0);
    while (readings < 10 && !got_through)
        nap(POLL);
    assert_false(got_through);
    return thread;
}

static void finish(pthread_t waiter)
{
    pthread_join(waiter, NULL);
    assert_true(got_through);
    work_gate_open();
    work_gate_forget();
}

TEST(a_call_waits_until_the_gate_opens_unless_it_is_the_keepers)
{
    work_gate_close();
    work_gate_note_call(&entry);
    pthread_t caller = start_waiter(enter);
    work_gate_open();
    finish(caller);
}

TEST(a_call_is_not_held_for_ever)
{
    work_gate_close();
    pthread_t caller = start_waiter(enter);
    moment += LONGEST_HOLD;
    finish(caller);
}

TEST(closing_waits_for_a_call_under_way)
{
    work_gate_note_call(&entry);
    pthread_t closer = start_waiter(close_gate);
    work_gate_note_call(&exit_of_call);
    finish(closer);
}

TEST(closing_gives_up_on_a_call_that_blocks)
{
    work_gate_note_call(&entry);
    pthread_t closer = start_waiter(close_gate);
    moment += CALL_PATIENCE;
    finish(closer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_waits_until_the_gate_opens_unless_it_is_the_keepers),
        cmocka_unit_test(a_call_is_not_held_for_ever),
        cmocka_unit_test(closing_waits_for_a_call_under_way),
        cmocka_unit_test(closing_gives_up_on_a_call_that_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
