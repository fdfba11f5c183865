// The input stands for an RDMA counter's file, and for the value of each kind of option.
#include <string.h>

#include "analysis/diff/choice.h"
#include "base/address.h"
#include "cli/values.c" // NOLINT(bugprone-suspicious-include)
#include "host/gpu/fields.h"
#include "host/rdma/counter.h"
#include "record/sources.h"
#include "trace/wall_time.h"

static void parse_as_options(const char *text)
{
    error_free(parse_time("", text, &(int64_t){0}));
    error_free(parse_time_or_zero("", text, &(int64_t){0}));
    error_free(parse_short_time("", text, &(int64_t){0}));
    error_free(parse_choice("", text, "one|two", &(int){0}));
    error_free(parse_signal("", text, &(int){0}));
    error_free(parse_size("", text, 200, &(size_t){0}));
    error_free(parse_rank("", text, &(int32_t){0}));
    error_free(parse_count("", text, 1, &(size_t){0}));
    error_free(check_step_entry(text));
    error_free(sources_parse(text, &(uint32_t){0}));
    error_free(diff_parse_step("", text, &(struct diff_choice){0}));
    address_parse(text, &(struct address){0});
    wall_time_parse(text, 1700000000 * SECOND, &(int64_t){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(memory) char *text = memcpy(calloc(1, size + 1), data, size);
    parse_as_options(text);
    uint64_t count;
    if (counter_parse(text, &count)) {
        char digits[24];
        int length = snprintf(digits, sizeof(digits), "%llu", (unsigned long long)count);
        if (count && strncmp(text + strspn(text, "0"), digits, length) != 0)
            abort();
        struct counter_format format = {32, false, 1e9};
        if (counter_advance(format, (uint32_t)count, (uint32_t)(count + size), 1000000) != size)
            abort();
    }
    struct gpu_fields fields;
    error_free(gpu_fields_parse(text, &fields));
    if (fields.count > GPU_MAX_FIELDS)
        abort();
    return 0;
}
