#include "analysis/flops/formulas.h"
#include "unit.h"

/** Of both gradients of a convolution with one weight, over a batch of single pixels. */
static int64_t backward_flops(const char *batch)
{
    SCOPED(buffer) struct buffer dims = {0};
    buffer_printf(&dims, "[[%s,1,1],[%s,1,1],[1,1,1],[],[],[],[],[],[],[],[]]", batch, batch);
    const char *values =
        "[\"\",\"\",\"\",\"\",\"\",\"\",\"\",\"False\",\"\",\"\",\"[True, True]\"]";
    struct signature signature = {buffer_string(&dims), "[\"float\"]", values, "", ""};
    return workload_of("aten::convolution_backward", signature).flops;
}

static void a_count_past_64_bits_is_unknown(void **state)
{
    (void)state;
    assert_int_equal(backward_flops("5"), 20);
    assert_int_equal(backward_flops("9223372036854775807"), UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_count_past_64_bits_is_unknown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
