#include "analysis/operators/flops.h"

#include <math.h>

#include "base/text.h"

/* Of one call: its FLOPs, and the elements of the tensors that it reads and writes. */
struct count {
    double flops, elements;
};

#define UNCOUNTED ((struct count){0})

/* Only the operators that launch kernels themselves are here, and not those that call them, as
 * aten::linear and aten::convolution do. The numbers are positions among the operator's inputs,
 * from PyTorch's schemas; 0 stands for an input that it lacks. */
struct formula {
    const char *name;
    struct count (*count)(const struct formula *formula, const struct inputs *inputs);
    int first; /* the left matrix, the image or the query; the other tensors follow it */
    int stride, padding, dilation;
    int heads;   /* the dimension that counts attention's heads, 1 or 2 */
    int causal;  /* a flag */
    int mask;    /* or else a number, which is 0 unless the mask is causal */
    int lengths; /* of sequences that are packed into one tensor */
    int window;
};

static struct numbers dims_of(const struct inputs *inputs, int input)
{
    return item_numbers(inputs->dims[input]);
}

static double elements_from(struct numbers dims, int first)
{
    double product = 1;

    for (int i = first; i < dims.count; i++)
        product *= dims.at[i];
    return product;
}

/* An input before the left matrix is a bias. A product in FP8 is written in 16 bits. */
static struct count product(const struct formula *formula, const struct inputs *inputs)
{
    struct numbers left = dims_of(inputs, formula->first),
                   right = dims_of(inputs, formula->first + 1);
    int rank = left.count;

    if (rank < 2 || rank > 3 || right.count != rank || left.at[rank - 1] != right.at[rank - 2] ||
        (rank == 3 && left.at[0] != right.at[0]))
        return UNCOUNTED;
    double outputs = (rank == 3 ? left.at[0] : 1) * left.at[rank - 2] * right.at[rank - 1];
    return (struct count){outputs * (2 * left.at[rank - 1] + (formula->first > 0)),
                          elements_from(left, 0) + elements_from(right, 0) +
                              (formula->first > 0 ? elements_from(dims_of(inputs, 0), 0) : 0) +
                              outputs *
                                  (item_has(inputs->types[formula->first], "Float8") ? 2 : 1)};
}

/* One value may stand for all the dimensions. NaN if there is none. */
static double setting(const struct inputs *inputs, int input, int dimension)
{
    struct numbers values = item_numbers(inputs->values[input]);

    return values.count == 1 ? values.at[0] : dimension < values.count ? values.at[dimension] : NAN;
}

/* Each element of `tensor` meets one filter: the weights without their first dimension. */
static double filtered(struct numbers tensor, struct numbers weights)
{
    if (tensor.count < 3 || weights.count != tensor.count || tensor.at[1] != weights.at[0])
        return 0;
    return 2 * elements_from(tensor, 0) * elements_from(weights, 1);
}

static struct count convolution(const struct formula *formula, const struct inputs *inputs)
{
    struct numbers output = dims_of(inputs, 0), weights = dims_of(inputs, 1);

    output.at[1] = weights.at[0];
    for (int i = 2; i < output.count; i++) {
        double stride = setting(inputs, formula->stride, i - 2),
               reach = setting(inputs, formula->dilation, i - 2) * (weights.at[i] - 1) + 1,
               room = output.at[i] + 2 * setting(inputs, formula->padding, i - 2) - reach;
        if (!(stride >= 1 && room >= 0))
            return UNCOUNTED;
        output.at[i] = floor(room / stride) + 1;
    }
    return (struct count){filtered(output, weights), elements_from(dims_of(inputs, 0), 0) +
                                                         elements_from(weights, 0) +
                                                         elements_from(output, 0)};
}

/* The size of its output is not worked out, so its elements are unknown. */
static struct count transposed_convolution(const struct formula *formula,
                                           const struct inputs *inputs)
{
    (void)formula;
    return (struct count){.flops = filtered(dims_of(inputs, 0), dims_of(inputs, 1))};
}

/* The gradients of the image and of the weights each cost as much as the forward pass, and
 * each reads two of the three tensors and writes one as large as the third. */
static struct count convolution_backward(const struct formula *formula, const struct inputs *inputs)
{
    enum { GRADIENT, IMAGE, WEIGHTS, TRANSPOSED = 7, WANTED = 10 };
    struct numbers wanted = item_numbers(inputs->values[WANTED]);
    bool is_transposed = item_is(inputs->values[TRANSPOSED], "True");

    (void)formula;
    struct numbers image = dims_of(inputs, IMAGE), weights = dims_of(inputs, WEIGHTS),
                   gradient = dims_of(inputs, GRADIENT);
    int gradients = (wanted.at[0] > 0) + (wanted.at[1] > 0);
    return (struct count){gradients * filtered(is_transposed ? image : gradient, weights),
                          gradients * (elements_from(gradient, 0) + elements_from(image, 0) +
                                       elements_from(weights, 0))};
}

/* The share of the pairs of a query and a key that are computed, or 0 if that is unknown. */
static double attended_share(const struct formula *formula, const struct inputs *inputs,
                             bool is_square)
{
    struct item mask = inputs->values[formula->causal ? formula->causal : formula->mask],
                window = inputs->values[formula->window];
    bool is_flag = item_is(mask, "True") || item_is(mask, "False");

    /* A flag in place of a number means an older schema, with its inputs elsewhere. */
    if (item_numbers(mask).count != 1 || is_flag != (formula->causal > 0) ||
        (formula->lengths && dims_of(inputs, formula->lengths).count > 0) ||
        (formula->window && item_numbers(window).at[0] > 0))
        return 0;
    /* Where the lengths differ, it matters in which corner the mask's diagonal ends. */
    return item_numbers(mask).at[0] == 0 ? 1 : is_square ? 0.5 : 0;
}

/* An input before the query is the gradient of a backward pass. That pass has three products as
 * wide as the keys, one of them to get the scores again, and two as wide as the values. It moves
 * each tensor and its gradient. */
static struct count attention(const struct formula *formula, const struct inputs *inputs)
{
    struct numbers query = dims_of(inputs, formula->first),
                   key = dims_of(inputs, formula->first + 1),
                   value = dims_of(inputs, formula->first + 2);
    int sequence = formula->heads == 1 ? 2 : 1;

    if (query.count != 4 || key.count != 4 || value.count != 4 || query.at[3] != key.at[3] ||
        key.at[sequence] != value.at[sequence])
        return UNCOUNTED;
    double pairs = query.at[0] * query.at[formula->heads] * query.at[sequence] * key.at[sequence],
           width = formula->first ? 3 * key.at[3] + 2 * value.at[3] : key.at[3] + value.at[3];
    double output = query.at[0] * query.at[1] * query.at[2] * value.at[3],
           tensors =
               elements_from(query, 0) + elements_from(key, 0) + elements_from(value, 0) + output;
    return (struct count){
        2 * pairs * width * attended_share(formula, inputs, query.at[sequence] == key.at[sequence]),
        formula->first ? 2 * tensors : tensors};
}

/* clang-format off */
static const struct formula formulas[] = {
    {"aten::mm",                product, .first = 0},
    {"aten::bmm",               product, .first = 0},
    {"aten::_scaled_mm",        product, .first = 0},
    {"aten::addmm",             product, .first = 1},
    {"aten::addmm_",            product, .first = 1},
    {"aten::_addmm_activation", product, .first = 1},
    {"aten::baddbmm",           product, .first = 1},
    {"aten::baddbmm_",          product, .first = 1},

    {"aten::cudnn_convolution",            convolution, .padding = 2, .stride = 3, .dilation = 4},
    {"aten::miopen_convolution",           convolution, .padding = 3, .stride = 4, .dilation = 5},
    {"aten::miopen_depthwise_convolution", convolution, .padding = 3, .stride = 4, .dilation = 5},
    {"aten::_conv_depthwise2d",            convolution, .stride = 4, .padding = 5, .dilation = 6},
    {"aten::cudnn_convolution_transpose",  transposed_convolution, .first = 0},
    {"aten::miopen_convolution_transpose", transposed_convolution, .first = 0},
    {"aten::convolution_backward",         convolution_backward, .first = 0},

    {"aten::_flash_attention_forward",      attention, 0, .heads = 2, .causal = 8, .window = 11},
    {"aten::_flash_attention_backward",     attention, 1, .heads = 2, .causal = 11, .window = 15},
    {"flash_attn::_flash_attn_forward",     attention, 0, .heads = 2, .causal = 5, .window = 6},
    {"flash_attn::_flash_attn_backward",    attention, 1, .heads = 2, .causal = 11, .window = 12},
    {"aten::_efficient_attention_forward",  attention, 0, .heads = 2, .mask = 9, .lengths = 4,
     .window = 13},
    {"aten::_efficient_attention_backward", attention, 1, .heads = 2, .mask = 14, .lengths = 6,
     .window = 18},
    {"aten::_cudnn_attention_forward",      attention, 0, .heads = 1, .causal = 10},
    {"aten::_cudnn_attention_backward",     attention, 1, .heads = 1, .causal = 14},
    {"aten::_scaled_dot_product_cudnn_attention",          attention, 0, .heads = 1, .causal = 6},
    {"aten::_scaled_dot_product_cudnn_attention_backward", attention, 1, .heads = 1, .causal = 14},
};
/* clang-format on */

const struct formula *flops_find_formula(const char *name)
{
    for (size_t i = 0; i < LENGTH(formulas); i++) {
        if (text_equal(name, formulas[i].name))
            return &formulas[i];
    }
    return NULL;
}

int flops_typed_input(const struct formula *formula)
{
    return formula ? formula->first : 0;
}

double flops_count(const struct formula *formula, const struct inputs *inputs)
{
    struct item type = inputs->types[formula->first];

    /* A complex product is several real ones, and FP4 packs two numbers into an element. */
    if (item_has(type, "complex") || item_has(type, "Float4"))
        return 0;
    return formula->count(formula, inputs).flops;
}

double flops_count_bytes(const struct formula *formula, const struct inputs *inputs)
{
    static const double sizes[PRECISIONS] = {[PRECISION_FP64] = 8,
                                             [PRECISION_FP32] = 4,
                                             [PRECISION_FP16] = 2,
                                             [PRECISION_BF16] = 2,
                                             [PRECISION_FP8] = 1};

    return formula->count(formula, inputs).elements * sizes[flops_precision(formula, inputs)];
}

enum precision flops_precision(const struct formula *formula, const struct inputs *inputs)
{
    struct item type = inputs->types[formula->first];

    return item_is(type, "double")          ? PRECISION_FP64
           : item_is(type, "float")         ? PRECISION_FP32
           : item_is(type, "c10::Half")     ? PRECISION_FP16
           : item_is(type, "c10::BFloat16") ? PRECISION_BF16
           : item_has(type, "Float8")       ? PRECISION_FP8
                                            : PRECISION_UNKNOWN;
}
