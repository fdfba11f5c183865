#include <jansson.h>
#include <math.h>

#include "base/print.h"
#include "base/render.h"
#include "unit/unit.h"

#define assert_prints(expected, function, ...)                                                     \
    do {                                                                                           \
        SCOPED(buffer) struct buffer out = {0};                                                    \
        function(__VA_ARGS__);                                                                     \
        assert_string_equal(buffer_string(&out), expected);                                        \
    } while (0)

TEST(numbers_are_exact_for_programs_and_short_for_people)
{
    assert_prints("0", print_microseconds, &out, 0);
    assert_prints("0.007", print_microseconds, &out, 7);
    assert_prints("-1.05", print_microseconds, &out, -1050);
    assert_prints("9223372036854775.807", print_microseconds, &out, INT64_MAX);
    assert_prints("-9223372036854775808", print_integer, &out, INT64_MIN);
    assert_prints("0.1", print_real, &out, 0.1);
    assert_prints("0.30000000000000004", print_real, &out, 0.1 + 0.2);
    assert_prints("null", print_json_real, &out, -INFINITY);
    assert_prints("-1,000,050", print_grouped, &out, -1000050);
    assert_prints("999 ns", print_duration, &out, 999);
    assert_prints("10.0 us", print_duration, &out, 9999);
    assert_prints("1.00 ms", print_duration, &out, 999999);
    assert_prints("7200 s", print_duration, &out, 7200000000000);
}

TEST(any_bytes_make_a_json_string_and_valid_text_is_unchanged)
{
    // NOLINTNEXTLINE(misc-misleading-bidirectional): such text is what is being tested
    static const char alphabet[] = "a\"\\\n\x01\x7f\xc2\x9b\xa9\xe2\x80\xae\xed\xf0\x9f\xf4\xff";
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[6] = {0};
        for (size_t i = 0, length = next_random(&seed) % sizeof(text); i < length; i++)
            text[i] = alphabet[next_random(&seed) % (sizeof(alphabet) - 1)];
        SCOPED(buffer) struct buffer out = {0};
        print_json_text(&out, text);
        json_t *parsed = json_loads(buffer_string(&out), JSON_DECODE_ANY, NULL);
        json_t *valid = json_string(text);
        assert_non_null(parsed);
        assert_true(valid ? json_equal(parsed, valid)
                          : !!strstr(json_string_value(parsed), "\ufffd"));
        json_decref(parsed);
        json_decref(valid);
    }
}

static struct table *example(void)
{
    static const struct column columns[] = {
        {"name", "Name"}, {"time_us", "Time"}, {"flops", "FLOPs"}, {"id", NULL}, {NULL, "OK"},
    };
    struct table *table = table_new(columns, COUNT_OF(columns));
    TABLE_ADD(table, cell_text("=1+\"x\",\x1b[2J"), cell_null(), cell_null(), cell_id(-1),
              cell_bool(false));
    TABLE_ADD(table, cell_text("\u00e9 is one character wide"), cell_time(1500), cell_null(),
              cell_id(7), cell_bool(true));
    table_sort(table, "time_us", LARGEST_FIRST);
    return table;
}

TEST(one_table_gives_json_csv_and_text)
{
    SCOPED(table) struct table *table = example();
    assert_prints("[\n  {\"name\": \"\u00e9 is one character wide\", \"time_us\": 1.5, "
                  "\"flops\": null, \"id\": 7},\n"
                  "  {\"name\": \"=1+\\\"x\\\",\\u001b[2J\", \"time_us\": null, \"flops\": null, "
                  "\"id\": null}\n]\n",
                  render_json, table, &out);
    assert_prints("name,time_us,flops,id\n"
                  "\u00e9 is one character wide,1.5,,7\n"
                  "\"'=1+\"\"x\"\",\\x1b[2J\",,,\n",
                  render_csv, table, &out);
    assert_prints("Name                 Time   OK\n"
                  "\u00e9 is one char...  1.50 us  yes\n"
                  "=1+\"x\",\\x1b[2J          -   no\n",
                  render_text, table, (struct text_layout){.width = 30}, &out);
}

TEST(paragraphs_break_between_words)
{
    assert_prints("one two\n  three\n  /a/long/path\n  four\n", render_paragraph,
                  "one two three /a/long/path four", (struct text_layout){.width = 7, .indent = 2},
                  &out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_exact_for_programs_and_short_for_people),
        cmocka_unit_test(any_bytes_make_a_json_string_and_valid_text_is_unchanged),
        cmocka_unit_test(one_table_gives_json_csv_and_text),
        cmocka_unit_test(paragraphs_break_between_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
