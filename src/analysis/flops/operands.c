#include "analysis/flops/operands.h"

#include <jansson.h>

#include "base/print.h"
#include "base/words.h"

static const char *text_of(const struct trace *trace, uint32_t args, const char *key,
                           enum arg_type type)
{
    const struct arg *arg = trace_arg(trace, args, key, type);
    return arg ? arg->text : "";
}

struct signature signature_of(const struct trace *trace, uint32_t args)
{
    return (struct signature){.dims = text_of(trace, args, INPUT_DIMS, ARG_JSON),
                              .types = text_of(trace, args, "Input type", ARG_JSON),
                              .values = text_of(trace, args, "Concrete Inputs", ARG_JSON),
                              .device = text_of(trace, args, "Input device", ARG_TEXT),
                              .layout = text_of(trace, args, "Input layout", ARG_TEXT)};
}

static const char *text_at(const json_t *list, size_t index)
{
    return json_string_value(json_array_get(list, index)) ?: "";
}

static const struct torch_type *type_spelled(const char *spelling)
{
    for (unsigned number = 0; number < TORCH_TYPE_LIMIT; number++)
        if (torch_type_of(number) && strcmp(torch_type_of(number)->spelling, spelling) == 0)
            return torch_type_of(number);
    return NULL;
}

static struct numbers read_sizes(const json_t *list)
{
    struct numbers sizes = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *size = json_array_get(list, i);
        if (i == MAX_NUMBERS || !json_is_integer(size) || json_integer_value(size) < 0)
            return (struct numbers){0};
        sizes.at[sizes.count++] = json_integer_value(size);
    }
    return sizes;
}

/** Python's spelling: 3, True, [1, 2] or [True, False]. */
static struct numbers read_values(const char *text)
{
    struct numbers values = {0};
    while (*(text += strspn(text, "[], "))) {
        char *end;
        int64_t value = strtoll(text, &end, 10);
        size_t size = strcspn(text, "[], ");
        if (values.count == MAX_NUMBERS ||
            (end != text + size && !is_listed(text, size, "True False")))
            return (struct numbers){0};
        values.at[values.count++] = *text == 'T' ? 1 : value;
        text += size;
    }
    return values;
}

void operands_read(struct signature signature, struct operand operands[MAX_OPERANDS])
{
    json_auto_t *dims = json_loads(signature.dims, 0, NULL);
    json_auto_t *types = json_loads(signature.types, 0, NULL);
    json_auto_t *values = json_loads(signature.values, 0, NULL);
    for (size_t i = 0; i < MAX_OPERANDS; i++)
        operands[i] =
            (struct operand){read_sizes(json_array_get(dims, i)), read_values(text_at(values, i)),
                             type_spelled(text_at(types, i))};
}

static void print_sizes(struct buffer *out, const json_t *sizes)
{
    buffer_text(out, "[");
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        buffer_text(out, i ? "," : "");
        print_integer(out, json_integer_value(json_array_get(sizes, i)));
    }
    buffer_text(out, "]");
}

void operands_print(struct buffer *out, struct signature signature)
{
    json_auto_t *dims = json_loads(signature.dims, 0, NULL);
    json_auto_t *types = json_loads(signature.types, 0, NULL);
    size_t start = out->size;
    for (size_t i = 0; i < json_array_size(dims); i++) {
        const json_t *sizes = json_array_get(dims, i);
        const struct torch_type *type = type_spelled(text_at(types, i));
        bool is_list =
            json_is_array(json_array_get(sizes, 0)) || strcmp(text_at(types, i), "TensorList") == 0;
        if (!type && !is_list && !json_array_size(sizes))
            continue;
        buffer_text(out, out->size > start ? " " : "");
        if (!is_list) {
            buffer_text(out, type ? type->brief : "");
            print_sizes(out, sizes);
            continue;
        }
        buffer_text(out, json_array_size(sizes) ? "(" : "(...");
        for (size_t item = 0; item < json_array_size(sizes); item++)
            print_sizes(out, json_array_get(sizes, item));
        buffer_text(out, ")");
    }
}
