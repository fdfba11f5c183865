#include "agent/state.h"
#include "base/clock.h"
#include "unit.h"

static int64_t rest_after_many_failures(struct retry *retry)
{
    struct agent quiet = {.is_ending = true};
    SCOPED(error) struct error *failure = error_new(ERROR_BUSY, "not now");
    for (int tries = 0; tries < 20; tries++)
        retry_note(retry, &quiet, "join", failure);
    return retry_note(retry, &quiet, "join", failure);
}

TEST(only_an_agent_that_awaits_an_admin_asks_rarely)
{
    struct retry retry = {.awaits_admin = true};
    assert_in_range(rest_after_many_failures(&retry), 60 * SECOND, 120 * SECOND);
    retry.awaits_admin = false;
    assert_in_range(rest_after_many_failures(&retry), 2 * SECOND, 4 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_agent_that_awaits_an_admin_asks_rarely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
