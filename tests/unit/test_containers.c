#include "base/map.h"
#include "base/vector.h"
#include "unit/unit.h"

TEST(map_agrees_with_an_array)
{
    enum {
        KEYS = 500
    };
    uint64_t expected[KEYS] = {0}, seed = 1;
    SCOPED(map) struct map map = {0};
    for (uint64_t round = 1; round < 100000; round++) {
        uint64_t key = next_random(&seed) % KEYS;
        if (next_random(&seed) % 2) {
            assert_true(map_put(&map, key << 40, round));
            expected[key] = round;
        } else {
            map_remove(&map, key << 40);
            expected[key] = 0;
        }
        key = next_random(&seed) % KEYS;
        const uint64_t *value = map_find(&map, key << 40);
        assert_int_equal(value ? *value : 0, expected[key]);
    }
}

TEST(vector_keeps_its_items_as_it_grows)
{
    SCOPED(vector) VECTOR(int) numbers = {0};
    for (int i = 0; i < 1000; i++)
        assert_true(vector_push(&numbers, i));
    int expected = 0;
    VECTOR_EACH (number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(vector_keeps_its_items_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
