#include "diagnose/digest.h"
#include "diagnose/screen/screen.h"
#include "unit/unit.h"

#define RANKS 10000

static const struct column columns[] = {{"verdict", NULL}, {"stacks", NULL}, {"unexamined", NULL}};
static const struct column stack_columns[] = {
    {"ranks", NULL}, {"count", NULL}, {"is_driving", NULL}, {"standing", NULL}, {"stack", NULL}};
static const struct column gap_columns[] = {
    {"subject", NULL}, {"pid", NULL}, {"rank", NULL}, {"reason", NULL}, {"matters", NULL}};

/** Each rank stands on a line of its own, in one of two functions; rank 7 is the culprit. */
static struct table *large_diagnosis(void)
{
    struct table *stacks = table_new(stack_columns, COUNT_OF(stack_columns));
    struct table *gaps = table_new(gap_columns, COUNT_OF(gap_columns));
    for (int rank = 0; rank < RANKS; rank++) {
        char name[16], frame[48], reason[48];
        snprintf(name, sizeof(name), "%d", rank);
        snprintf(frame, sizeof(frame), "step\x1b[2J (/a.py:%d)", rank);
        snprintf(reason, sizeof(reason), "PID %d is not ours", 50000 + rank);
        struct table *frames = table_new_list();
        TABLE_ADD(frames, cell_text(frame));
        TABLE_ADD(frames, cell_text(rank < 4 || rank == 5 ? "fit (/a.py:2)" : "test (/a.py:3)"));
        TABLE_ADD(frames, cell_text("main (/a.py:1)"));
        TABLE_ADD(stacks, cell_text(name), cell_count(1), cell_bool(true),
                  cell_text(rank == 7 ? "culprit" : "waiting"), cell_table(frames));
        TABLE_ADD(gaps, cell_text("memory"), cell_id(50000 + rank), cell_id(rank),
                  cell_text(reason), cell_bool(false));
    }
    struct table *diagnosis = table_new(columns, COUNT_OF(columns));
    TABLE_ADD(diagnosis, cell_text("hang"), cell_table(stacks), cell_table(gaps));
    return diagnosis;
}

TEST(the_screen_is_short_and_visible)
{
    SCOPED(table) struct table *diagnosis = large_diagnosis();
    SCOPED(buffer) struct buffer screen = {0};
    diagnosis_render(diagnosis, 80, false, &screen);
    const char *text = buffer_string(&screen);
    assert_in_range(screen.size, 100, 2000);
    assert_null(strchr(text, '\x1b'));
    assert_non_null(strstr(text, "9994 more processes"));
    assert_non_null(strstr(text, "memory (ranks 0-9999): PID 50000 is not ours"));
}

TEST(branches_unite_their_ranks_and_the_culprits_come_first)
{
    SCOPED(table) struct table *diagnosis = large_diagnosis();
    SCOPED(table) struct table *tree = digest_stack_tree(diagnosis);
    assert_int_equal(tree->rows.count, 3 + RANKS);
    assert_string_equal(digest_text(tree, 0, "ranks"), "0-9999");
    assert_string_equal(digest_text(tree, 1, "ranks"), "4,6-9999");
    assert_int_equal(table_cell(tree, 1, "count").integer, RANKS - 5);
    assert_string_equal(digest_text(tree, 2, "ranks"), "7");
    assert_int_equal(table_cell(tree, 2, "parent").integer, 1);
    assert_string_equal(digest_text(tree, RANKS - 3, "ranks"), "0-3,5");
    assert_int_equal(table_cell(tree, RANKS - 3, "parent").integer, 0);
}

TEST(a_status_that_does_not_fit_is_given_once_in_full)
{
    static const struct column parts[] = {{"verdict", NULL}, {"gpus", NULL}};
    static const struct column gpu_columns[] = {{"name", "Name"}, {"status", "Status"}};
    const char *status = "hardware slowdown by the power brake, and a row remapping is pending";
    struct table *gpus = table_new(gpu_columns, COUNT_OF(gpu_columns));
    TABLE_ADD(gpus, cell_text("H100"), cell_text(status));
    TABLE_ADD(gpus, cell_text("H100"), cell_text(status));
    SCOPED(table) struct table *diagnosis = table_new(parts, COUNT_OF(parts));
    TABLE_ADD(diagnosis, cell_text("gpu-fault"), cell_table(gpus));
    SCOPED(buffer) struct buffer screen = {0};
    diagnosis_render(diagnosis, 60, false, &screen);
    const char *found = strstr(buffer_string(&screen), status);
    assert_true(found && !strstr(found + 1, status));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_screen_is_short_and_visible),
        cmocka_unit_test(branches_unite_their_ranks_and_the_culprits_come_first),
        cmocka_unit_test(a_status_that_does_not_fit_is_given_once_in_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
