#include "analysis/flops/formulas.h"

#include <math.h>

#include "base/words.h"

#define LARGEST_FIGURE 0x1p62
#define ATEN "aten::"

struct formula {
    const char *names; // parted by spaces; without "aten::"
    enum family family;
    // Places among the inputs. Those of settings are 0 where the operator has none.
    int first; // the left matrix, the image or the query; the other tensors follow it
    int stride, padding, dilation, transposed, output_padding;
    bool is_transposed;
    bool heads_inside; // batch, sequence, heads; not batch, heads, sequence
    int offsets;       // of packed sequences, whose lengths are data
};

#define CONVOLUTION(names, ...)                                                                    \
    {                                                                                              \
        names, FAMILY_CONVOLUTION, __VA_ARGS__                                                     \
    }

static const struct formula formulas[] = {
    {"mm bmm mv dot _int_mm _scaled_mm _scaled_mm_v2", .family = FAMILY_PRODUCT},
    {"addmm addmm_ _addmm_activation baddbmm baddbmm_ addmv addmv_", .family = FAMILY_PRODUCT,
     .first = 1},

    CONVOLUTION("convolution _convolution convolution_overrideable", .stride = 3, .padding = 4,
                .dilation = 5, .transposed = 6, .output_padding = 7),
    CONVOLUTION("cudnn_convolution", .padding = 2, .stride = 3, .dilation = 4),
    CONVOLUTION("miopen_convolution miopen_depthwise_convolution mkldnn_convolution", .padding = 3,
                .stride = 4, .dilation = 5),
    CONVOLUTION("cudnn_convolution_relu miopen_convolution_relu", .stride = 3, .padding = 4,
                .dilation = 5),
    CONVOLUTION("cudnn_convolution_add_relu miopen_convolution_add_relu", .stride = 5, .padding = 6,
                .dilation = 7),
    CONVOLUTION("_slow_conv2d_forward slow_conv3d_forward", .stride = 4, .padding = 5),
    CONVOLUTION("_conv_depthwise2d conv_depthwise3d slow_conv_dilated2d slow_conv_dilated3d",
                .stride = 4, .padding = 5, .dilation = 6),
    CONVOLUTION("cudnn_convolution_transpose", .is_transposed = true, .padding = 2,
                .output_padding = 3, .stride = 4, .dilation = 5),
    CONVOLUTION("miopen_convolution_transpose", .is_transposed = true, .padding = 3,
                .output_padding = 4, .stride = 5, .dilation = 6),
    CONVOLUTION("slow_conv_transpose2d slow_conv_transpose3d", .is_transposed = true, .stride = 4,
                .padding = 5, .output_padding = 6, .dilation = 7),
    {"convolution_backward", .family = FAMILY_CONVOLUTION_BACKWARD, .first = 1, .transposed = 7},

    {"_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention "
     "_scaled_dot_product_fused_attention_overrideable _scaled_dot_product_attention_math_for_mps "
     "_cudnn_attention_forward",
     .family = FAMILY_ATTENTION},
    {"_flash_attention_forward flash_attn::_flash_attn_forward", .family = FAMILY_ATTENTION,
     .heads_inside = true},
    {"_efficient_attention_forward", .family = FAMILY_ATTENTION, .heads_inside = true,
     .offsets = 4},
    {"_scaled_dot_product_flash_attention_backward "
     "_scaled_dot_product_flash_attention_for_cpu_backward "
     "_scaled_dot_product_efficient_attention_backward "
     "_scaled_dot_product_cudnn_attention_backward "
     "_scaled_dot_product_fused_attention_overrideable_backward _cudnn_attention_backward",
     .family = FAMILY_ATTENTION_BACKWARD, .first = 1},
    {"_flash_attention_backward flash_attn::_flash_attn_backward",
     .family = FAMILY_ATTENTION_BACKWARD, .first = 1, .heads_inside = true},
    {"_efficient_attention_backward", .family = FAMILY_ATTENTION_BACKWARD, .first = 1,
     .heads_inside = true, .offsets = 6},
};

#define GRADIENT_MASK 10 // among convolution_backward's inputs

/** In doubles, which are exact as far as any real call goes, and cannot overflow. NaN is unknown.
 */
struct count {
    double multiplications, elements;
};

static const struct count unknown = {NAN, NAN};

static double product_from(const struct numbers *sizes, int first)
{
    double product = 1;
    for (int i = first; i < sizes->count; i++)
        product *= sizes->at[i];
    return product;
}

static double elements_of(const struct operand *tensor)
{
    return tensor->sizes.count ? product_from(&tensor->sizes, 0) : 0;
}

static int64_t last_size(const struct operand *tensor)
{
    return tensor->sizes.at[tensor->sizes.count - 1];
}

static struct count count_product(const struct formula *formula, const struct operand *inputs)
{
    const struct operand *left = &inputs[formula->first], *right = left + 1;
    if (!left->sizes.count || !right->sizes.count)
        return unknown;
    double columns = right->sizes.count > 1 ? last_size(right) : 1;
    double results = last_size(left) ? elements_of(left) / last_size(left) * columns : 0;
    double added = formula->first ? elements_of(inputs) : 0;
    double per_element = left->type && ends_with(left->type->name, "_x2") ? 2 : 1;
    return (struct count){elements_of(left) * columns * per_element,
                          elements_of(left) + elements_of(right) + added + results};
}

/** A list of one value stands for every axis. */
static double setting(const struct operand *inputs, int place, int axis, double usual)
{
    if (!place)
        return usual;
    const struct numbers *values = &inputs[place].values;
    int index = values->count == 1 ? 0 : axis;
    return index < values->count ? (double)values->at[index] : NAN;
}

static struct count count_convolution(const struct formula *formula, const struct operand *inputs)
{
    const struct numbers *image = &inputs[0].sizes, *weight = &inputs[1].sizes;
    double transposed = setting(inputs, formula->transposed, 0, formula->is_transposed);
    if (image->count < 3 || image->count != weight->count || isnan(transposed))
        return unknown;
    double places = image->at[0]; // of the result
    for (int axis = 0; axis + 2 < image->count; axis++) {
        double size = image->at[axis + 2], stride = setting(inputs, formula->stride, axis, 1);
        double reach = setting(inputs, formula->dilation, axis, 1) * (weight->at[axis + 2] - 1) -
                       2 * setting(inputs, formula->padding, axis, 0);
        places *= transposed ? (size - 1) * stride + reach + 1 +
                                   setting(inputs, formula->output_padding, axis, 0)
                             : floor((size - reach - 1) / stride) + 1;
    }
    double applications = transposed ? image->at[0] * product_from(image, 2) : places;
    // A transposed weight gives the channels of one group, and the operator may not say how many.
    double channels = weight->at[transposed ? 1 : 0];
    return (struct count){applications * elements_of(&inputs[1]),
                          elements_of(&inputs[0]) + elements_of(&inputs[1]) + places * channels};
}

static struct count count_convolution_backward(const struct formula *formula,
                                               const struct operand *inputs)
{
    const struct operand *gradient = &inputs[0], *image = &inputs[1], *weight = &inputs[2];
    const struct numbers *mask = &inputs[GRADIENT_MASK].values;
    double transposed = setting(inputs, formula->transposed, 0, 0);
    if (gradient->sizes.count < 3 || image->sizes.count < 3 || mask->count < 2 || isnan(transposed))
        return unknown;
    const struct numbers *applied = transposed ? &image->sizes : &gradient->sizes;
    double wanted = (mask->at[0] != 0) + (mask->at[1] != 0);
    return (struct count){wanted * applied->at[0] * product_from(applied, 2) * elements_of(weight),
                          elements_of(gradient) +
                              wanted * (elements_of(image) + elements_of(weight))};
}

static struct count count_attention(const struct formula *formula, const struct operand *inputs)
{
    const struct operand *query = &inputs[formula->first], *key = query + 1, *value = query + 2;
    if (query->sizes.count != 4 || key->sizes.count != 4 || value->sizes.count != 4 ||
        (formula->offsets && inputs[formula->offsets].sizes.count))
        return unknown;
    double queries = (double)query->sizes.at[0] * query->sizes.at[1] * query->sizes.at[2];
    double scores = queries * key->sizes.at[formula->heads_inside ? 1 : 2];
    double key_width = last_size(query), value_width = last_size(value);
    double elements =
        elements_of(query) + elements_of(key) + elements_of(value) + queries * value_width;
    // Backward computes the scores again, and then four gradients.
    return formula->family == FAMILY_ATTENTION
               ? (struct count){scores * (key_width + value_width), elements}
               : (struct count){scores * (3 * key_width + 2 * value_width), 2 * elements};
}

static const struct formula *formula_of(const char *name)
{
    bool is_aten = starts_with(name, ATEN);
    if (!is_aten && !strstr(name, "::"))
        return NULL;
    name += is_aten ? strlen(ATEN) : 0;
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        if (is_listed(name, strlen(name), formulas[i].names))
            return &formulas[i];
    return NULL;
}

static struct count count_of(const struct formula *formula, const struct operand *inputs)
{
    switch (formula->family) {
    case FAMILY_PRODUCT:
        return count_product(formula, inputs);
    case FAMILY_CONVOLUTION:
        return count_convolution(formula, inputs);
    case FAMILY_CONVOLUTION_BACKWARD:
        return count_convolution_backward(formula, inputs);
    default:
        return count_attention(formula, inputs);
    }
}

static int64_t whole_figure(double figure)
{
    return figure >= 0 && figure < LARGEST_FIGURE ? (int64_t)figure : UNKNOWN;
}

/** Which sizes end up as the length of a row depends on transposition, so any of them may. */
static int64_t unaligned_size_of(const struct operand *left)
{
    if (!left->type || left[0].sizes.count < 2 || left[1].sizes.count < 2)
        return 0;
    const int64_t sizes[] = {last_size(left + 1), last_size(left),
                             left->sizes.at[left->sizes.count - 2]};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] % (ALIGNED_BYTES / left->type->size))
            return sizes[i];
    return 0;
}

struct workload workload_of(const char *name, struct signature signature)
{
    const struct formula *formula = formula_of(name);
    struct workload workload = {formula ? formula->family : FAMILY_NONE, .flops = UNKNOWN,
                                .bytes = UNKNOWN};
    if (!formula)
        return workload;
    if (strcmp(signature.device, "meta") == 0)
        return (struct workload){.family = formula->family};
    // An opaque image is still dense; a matrix without storage is sparse.
    if (*signature.layout && formula->family == FAMILY_PRODUCT)
        return workload;
    struct operand inputs[MAX_OPERANDS];
    operands_read(signature, inputs);
    struct count count = count_of(formula, inputs);
    workload.type = inputs[formula->first].type;
    workload.flops = whole_figure(2 * count.multiplications);
    if (workload.type && workload.flops != UNKNOWN)
        workload.bytes = whole_figure(count.elements * workload.type->size);
    if (formula->family == FAMILY_PRODUCT)
        workload.unaligned_size = unaligned_size_of(&inputs[formula->first]);
    return workload;
}
