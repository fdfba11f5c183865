#include "record/decode/signatures.h"

#include <inttypes.h>

#include "abi/torch_types.h"
#include "abi/torch_values.h"

#define MAX_STORED_BYTES (64 << 20) // each signature costs memory in every command
#define BYTES_PER_SIGNATURE 192     // what the tables spend on one

struct spelling {
    const int64_t *next, *end;
    bool is_malformed;
    struct buffer dims, types, values;
    bool has_values, has_tensors, is_dense;
    int device;
};

static void scoped_spelling(struct spelling *spelling)
{
    buffer_free(&spelling->dims);
    buffer_free(&spelling->types);
    buffer_free(&spelling->values);
}

static int64_t take(struct spelling *spelling)
{
    spelling->is_malformed |= spelling->next == spelling->end;
    return spelling->is_malformed ? 0 : *spelling->next++;
}

static void spell_tensor(struct spelling *spelling, union wire_input tensor)
{
    // A GPU's operator may take a scalar from the CPU; one with a fake input does no work.
    if (spelling->device != TORCH_DEVICE_META && tensor.device != TORCH_DEVICE_CPU)
        spelling->device = tensor.device;
    spelling->has_tensors = true;
    spelling->is_dense &= tensor.is_dense != 0;
    for (uint32_t i = 0; i < tensor.count && !spelling->is_malformed; i++)
        buffer_printf(&spelling->dims, "%s%" PRId64, i ? "," : "", take(spelling));
}

static void spell_tensors(struct spelling *spelling, union wire_input list)
{
    for (uint32_t i = 0; i < list.count && !spelling->is_malformed; i++) {
        buffer_text(&spelling->dims, i ? ",[" : "[");
        spell_tensor(spelling, (union wire_input){.word = take(spelling)});
        buffer_text(&spelling->dims, "]");
    }
}

static void spell_scalars(struct spelling *spelling, union wire_input scalars)
{
    bool has_brackets = scalars.kind == WIRE_INPUT_SCALARS && scalars.count;
    spelling->has_values |= scalars.count > 0;
    buffer_text(&spelling->values, has_brackets ? "[" : "");
    for (uint32_t i = 0; i < scalars.count && !spelling->is_malformed; i++) {
        buffer_text(&spelling->values, i ? ", " : "");
        if (scalars.type)
            buffer_text(&spelling->values, take(spelling) ? "True" : "False");
        else
            buffer_printf(&spelling->values, "%" PRId64, take(spelling));
    }
    buffer_text(&spelling->values, has_brackets ? "]" : "");
}

/** Returns the input's type. */
static const char *spell_input(struct spelling *spelling)
{
    union wire_input input = {.word = take(spelling)};
    switch (input.kind) {
    case WIRE_INPUT_TENSOR:
        spell_tensor(spelling, input);
        return torch_type_of(input.type) ? torch_type_of(input.type)->spelling : "Tensor";
    case WIRE_INPUT_TENSORS:
        spell_tensors(spelling, input);
        return "TensorList";
    case WIRE_INPUT_SCALAR:
    case WIRE_INPUT_SCALARS:
        spell_scalars(spelling, input);
        return input.kind == WIRE_INPUT_SCALAR ? "Scalar" : "ScalarList";
    default:
        return "";
    }
}

static void spell(struct spelling *spelling)
{
    for (const char *before = "["; spelling->next < spelling->end && !spelling->is_malformed;
         before = ",") {
        buffer_printf(&spelling->dims, "%s[", before);
        buffer_printf(&spelling->values, "%s\"", before);
        buffer_printf(&spelling->types, "%s\"%s\"", before, spell_input(spelling));
        buffer_text(&spelling->dims, "]");
        buffer_text(&spelling->values, "\"");
    }
    buffer_text(&spelling->dims, "]");
    buffer_text(&spelling->types, "]");
    buffer_text(&spelling->values, "]");
}

static const char *device_name(int device)
{
    if (device == TORCH_DEVICE_CPU || device == TORCH_DEVICE_CUDA)
        return device == TORCH_DEVICE_CPU ? "cpu" : "cuda";
    return device == TORCH_DEVICE_META ? "meta" : "other";
}

static uint32_t define(struct signatures *known, struct feed *feed, const int64_t *words,
                       size_t count)
{
    SCOPED(spelling) struct spelling spelling = {words, words + count, .is_dense = true};
    spell(&spelling);
    struct arg args[5] = {{INPUT_DIMS, ARG_JSON, .text = buffer_string(&spelling.dims)},
                          {"Input type", ARG_JSON, .text = buffer_string(&spelling.types)}};
    struct arg *arg = &args[2];
    if (spelling.has_values)
        *arg++ = (struct arg){"Concrete Inputs", ARG_JSON, .text = buffer_string(&spelling.values)};
    if (spelling.has_tensors)
        *arg++ = (struct arg){"Input device", ARG_TEXT, .text = device_name(spelling.device)};
    if (!spelling.is_dense)
        *arg++ = (struct arg){"Input layout", ARG_TEXT, .text = "not dense"};
    if (spelling.is_malformed || spelling.dims.failed || spelling.types.failed ||
        spelling.values.failed)
        return 0;
    known->stored_bytes +=
        BYTES_PER_SIGNATURE + spelling.dims.size + spelling.types.size + spelling.values.size;
    return trace_writer_args(feed_writer(feed), args, arg - args);
}

uint32_t signatures_args(struct signatures *known, struct feed *feed,
                         const struct wire_torch_inputs *inputs)
{
    const uint64_t *found = map_find(&known->args_by_key, inputs->key);
    size_t count = (inputs->head.size - sizeof(*inputs)) / sizeof(*inputs->words);
    if (found || !count || known->stored_bytes > MAX_STORED_BYTES)
        return found ? *found : 0;
    uint32_t args = define(known, feed, inputs->words, count);
    return args && map_put(&known->args_by_key, inputs->key, args) ? args : 0;
}
