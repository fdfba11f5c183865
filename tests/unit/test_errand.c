#include <semaphore.h>

#include "base/clock.h"
#include "base/errand.h"
#include "unit/unit.h"

struct gates {
    sem_t may_end, discarded;
};

static void wait_for_leave(void *context)
{
    sem_wait(&((struct gates *)context)->may_end);
}

static void discard(void *context)
{
    sem_post(&((struct gates *)context)->discarded);
}

static struct errand *start_late_errand(struct gates *gates)
{
    sem_init(&gates->may_end, 0, 0);
    sem_init(&gates->discarded, 0, 0);
    struct errand *errand = errand_start(wait_for_leave, gates);
    assert_non_null(errand);
    assert_false(errand_finish(errand, clock_now() + MILLISECOND));
    return errand;
}

TEST(late_errand_can_be_finished_later)
{
    static struct gates gates;
    struct errand *errand = start_late_errand(&gates);
    sem_post(&gates.may_end);
    assert_true(errand_finish(errand, clock_now() + 600 * SECOND));
}

// On a host that has not been told the date, the wall clock is behind the time since boot.
TEST(deadline_before_1970_has_passed)
{
    static struct gates gates;
    struct errand *errand = start_late_errand(&gates);
    int64_t epoch = clock_now() - clock_read(CLOCK_REALTIME);
    assert_false(errand_finish(errand, epoch - SECOND / 2));
    sem_post(&gates.may_end);
    assert_true(errand_finish(errand, clock_now() + 600 * SECOND));
}

TEST(abandoned_errand_keeps_its_context_until_it_ends)
{
    static struct gates gates;
    errand_abandon(start_late_errand(&gates), discard);
    assert_int_equal(sem_trywait(&gates.discarded), -1);
    sem_post(&gates.may_end);
    assert_int_equal(sem_wait(&gates.discarded), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_errand_can_be_finished_later),
        cmocka_unit_test(deadline_before_1970_has_passed),
        cmocka_unit_test(abandoned_errand_keeps_its_context_until_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
