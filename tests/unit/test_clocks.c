#include "record/remote/clocks.h"
#include "unit.h"

#define NOW 1000000

/** A host that is `ahead` of us, and answers after `there`, which takes `back` to come. */
static struct clock_lead measure(int64_t ahead, int64_t there, int64_t back)
{
    struct clock_lead lead = {0};
    clock_lead_narrow(&lead, NOW, NOW + there + 500 + ahead, NOW + there + back + 900);
    clock_lead_narrow(&lead, NOW, NOW + there + ahead, NOW + there + back);
    return lead;
}

TEST(hosts_that_agree_are_not_moved_apart_by_a_slow_link)
{
    struct clock_lead absent = {0}, first = measure(5000, 10, 90), second = measure(5000, 90, 10);
    struct clock_lead off = measure(9000, 10, 90), likewise = measure(9000, 70, 5);
    clock_leads_settle((struct clock_lead *[]){&absent, &first, &off, &second, &likewise}, 5);
    assert_int_equal(first.correction, 0);
    assert_int_equal(second.correction, 0);
    assert_int_equal(off.correction, 4000);
    assert_int_equal(likewise.correction, 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_that_agree_are_not_moved_apart_by_a_slow_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
