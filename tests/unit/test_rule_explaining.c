#include "analysis/rules/inquiry.h"
#include "unit/trace_checks.h"

/** A memo from another node may name any rule, and give it nothing else. */
static void every_rule_explains_a_bare_finding_without_blaming_a_line(void **state)
{
    (void)state;
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    SCOPED(trace) struct trace *trace = open_path(file.path);
    size_t explained = 0;
    for (const struct rule *const *rule = rules; *rule; rule++) {
        if (!(*rule)->explain)
            continue;
        struct subject subject = {.steps = 1, .time = 1};
        struct finding finding = {.rule = *rule, .subject = &subject};
        assert_ok((*rule)->explain(trace, &finding));
        assert_int_equal(finding.line, 0);
        buffer_free(&finding.evidence);
        explained++;
    }
    assert_true(explained > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rule_explains_a_bare_finding_without_blaming_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
