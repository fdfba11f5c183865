// The child is this program, which plays a capture that would never end by itself.
#include <signal.h>

#include "base/clock.h"
#include "base/words.h"
#include "unit.h"
#include "watch/child.h"

static int record_until_asked(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    sigwaitinfo(&ending, NULL);
    return puts("[\"saved\"]") < 0;
}

static void a_child_that_has_had_enough_time_keeps_its_result(void **state)
{
    (void)state;
    _Atomic bool is_cancelled = false;
    struct child child = {WORDS("attach"), {-1, -1},      60 * SECOND,
                          1 << 20,         &is_cancelled, .enough = 3 * SECOND};
    SCOPED(json_t) json_t *output = NULL;
    assert_null(child_run(&child, &output));
    assert_string_equal(json_string_value(json_array_get(output, 0)), "saved");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return record_until_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_that_has_had_enough_time_keeps_its_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
