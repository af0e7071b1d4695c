/* FLOP formulas, on inputs as PyTorch writes them. */
#include <string.h>

#include "analysis/operators/flops.h"
#include "unit.h"

static struct inputs read_inputs(const char *dims, const char *types, const char *values)
{
    const struct argument arguments[] = {{"Input Dims", ARGUMENT_TEXT, .text = dims},
                                         {"Input type", ARGUMENT_TEXT, .text = types},
                                         {"Concrete Inputs", ARGUMENT_TEXT, .text = values}};
    struct inputs inputs;

    inputs_read((struct argument_list){LENGTH(arguments), arguments}, &inputs);
    return inputs;
}

static double count(const char *name, const char *dims, const char *values)
{
    struct inputs inputs = read_inputs(dims, "", values);

    assert_non_null(flops_find_formula(name));
    return flops_count(flops_find_formula(name), &inputs);
}

TEST(a_product_is_2mnk_and_a_bias_adds_mn)
{
    assert_near(count("aten::mm", "[[2,3],[3,5]]", ""), 60, 0);
    assert_near(count("aten::mm", "[[2, 3], [3, 5]]", ""), 60, 0);
    assert_near(count("aten::addmm", "[[5],[2,3],[3,5],[],[]]", ""), 70, 0);
    assert_near(count("aten::bmm", "[[7,2,3],[7,3,5]]", ""), 420, 0);
    assert_near(count("aten::baddbmm", "[[7,2,5],[7,2,3],[7,3,5]]", ""), 490, 0);
    assert_null(flops_find_formula("aten::linear"));
}

TEST(a_convolution_counts_its_output)
{
    /* The output is 2 x 16 x 4 x 4, and a filter has 27 weights. */
    assert_near(count("aten::cudnn_convolution", "[[2,3,8,8],[16,3,3,3]]",
                      "[\"\",\"\",\"[1, 1]\",\"[2, 2]\",\"[1, 1]\",\"1\"]"),
                2 * 512 * 27, 0);
    /* With four groups and a dilation of 2, they are 1 x 4 x 4 x 4 and 9. */
    assert_near(count("aten::miopen_convolution", "[[1,4,8,8],[4,1,3,3],[]]",
                      "[\"\",\"\",\"\",\"[0]\",\"[1]\",\"[2]\",\"4\"]"),
                2 * 64 * 9, 0);
    assert_near(count("aten::cudnn_convolution_transpose", "[[2,16,4,4],[16,3,3,3]]", ""),
                2 * 512 * 27, 0);
    assert_near(count("aten::cudnn_convolution", "[[2,3,8,8],[16,3,3,3]]", ""), 0, 0);
}

TEST(a_backward_convolution_counts_the_gradients_that_are_wanted)
{
    const char *dims = "[[2,16,4,4],[2,3,8,8],[16,3,3,3]]";

    assert_near(count("aten::convolution_backward", dims, "[,,,,,,,False,,1,[True, True, False]]"),
                4 * 512 * 27, 0);
    assert_near(count("aten::convolution_backward", dims, "[,,,,,,,False,,1,[False, True, True]]"),
                2 * 512 * 27, 0);
    assert_near(count("aten::convolution_backward", dims, ""), 0, 0);
}

TEST(attention_is_halved_if_causal_and_has_five_products_backward)
{
    const char *forward = "aten::_flash_attention_forward",
               *dims = "[[2,10,4,8],[2,10,4,8],[2,10,4,8]]";
    double one_product = 2 * 2 * 4 * 10 * 10 * 8;

    assert_near(count(forward, dims, "[,,,,,10,10,0.,False]"), 2 * one_product, 0);
    assert_near(count(forward, dims, "[,,,,,10,10,0.,True,False,,-1,-1]"), one_product, 0);
    assert_near(count("aten::_flash_attention_backward",
                      "[[2,10,4,8],[2,10,4,8],[2,10,4,8],[2,10,4,8]]", "[,,,,,,,,10,10,0.,False]"),
                5 * one_product, 0);
    assert_near(count("aten::_efficient_attention_forward", dims, "[,,,,,,,,0.,1]"), one_product,
                0);
    assert_near(count("aten::_scaled_dot_product_cudnn_attention",
                      "[[2,4,10,8],[2,4,10,8],[2,4,10,8]]", "[,,,,False,0.,False]"),
                2 * one_product, 0);
}

TEST(attention_has_no_count_unless_its_mask_is_plain)
{
    const char *forward = "aten::_flash_attention_forward",
               *dims = "[[2,10,4,8],[2,10,4,8],[2,10,4,8]]";

    assert_near(count(forward, dims, ""), 0, 0);
    assert_near(count(forward, dims, "[,,,,,10,10,0.,True,False,,4,0]"), 0, 0);
    assert_near(count(forward, "[[2,1,4,8],[2,10,4,8],[2,10,4,8]]", "[,,,,,1,10,0.,True]"), 0, 0);
    assert_near(count("aten::_efficient_attention_forward",
                      "[[1,10,4,8],[1,10,4,8],[1,10,4,8],[],[3],[3]]", "[,,,,,,,,0.,0]"),
                0, 0);
}

TEST(odd_shapes_have_no_count)
{
    static const char *const odd[] = {"",
                                      "[",
                                      "[]",
                                      "[[],[]]",
                                      "[[2,3]]",
                                      "[[2,3],[4,5]]",
                                      "[[2,3],[3,5]",
                                      "[[2,-3],[-3,5]]",
                                      "[[[2,3]],[[3,5]]]",
                                      "[[2,3],[3,99999999999999999999999]]",
                                      "[[1,1,1,1,1,1,1,2,3],[1,1,1,1,1,1,1,3,5]]",
                                      "[[2,\"3],[3,5]]",
                                      "]]]"};
    struct inputs complex = read_inputs("[[2,3],[3,5]]", "[\"c10::complex<float>\"]", "");

    for (size_t i = 0; i < LENGTH(odd); i++)
        assert_near(count("aten::mm", odd[i], ""), 0, 0);
    assert_near(flops_count(flops_find_formula("aten::mm"), &complex), 0, 0);
}

TEST(any_text_gives_a_finite_count)
{
    static const char *const pieces[] = {
        "[", "]", ",", "[3,3,3,3],", "\"", "0", "9007199254740992", "True,", "[1],"};
    static const char *const names[] = {"aten::addmm", "aten::cudnn_convolution",
                                        "aten::convolution_backward",
                                        "aten::_efficient_attention_backward"};

    for (int round = 0; round < 20000; round++) {
        struct buffer text = {0};
        buffer_add_char(&text, '[');
        for (int64_t left = random_below(40); left > 0; left--)
            buffer_add_text(&text, pieces[random_below(LENGTH(pieces))]);
        struct inputs inputs =
            read_inputs(buffer_text(&text), buffer_text(&text), buffer_text(&text));
        double flops = flops_count(flops_find_formula(names[round % LENGTH(names)]), &inputs);
        assert_true(isfinite(flops) && flops >= 0);
        assert_null(strchr(inputs_describe(&inputs, 0).dims, '"'));
        buffer_free(&text);
    }
}

TEST(a_shape_is_described_without_its_scalars)
{
    struct inputs inputs =
        read_inputs("[[], [2, 3], [[4],[5]], [], []]", "[\"\",\"c10::Half\"]", "");
    struct shape_text text = inputs_describe(&inputs, 1);

    assert_string_equal(text.dims, "[[],[2,3],[[4],[5]]]");
    assert_string_equal(text.type, "Half");
}

static double bytes(const char *name, const char *dims, const char *types, const char *values)
{
    struct inputs inputs = read_inputs(dims, types, values);
    return flops_count_bytes(flops_find_formula(name), &inputs);
}

TEST(a_call_moves_each_of_its_tensors_once)
{
    assert_near(bytes("aten::mm", "[[2,3],[3,5]]", "[\"float\",\"float\"]", ""), 4 * (6 + 15 + 10),
                0);
    assert_near(bytes("aten::bmm", "[[7,2,3],[7,3,5]]", "[\"c10::Half\"]", ""), 2 * 7 * 31, 0);
    assert_near(bytes("aten::addmm", "[[5],[2,3],[3,5]]", "[\"float\",\"float\"]", ""), 4 * 36, 0);
    assert_near(bytes("aten::_scaled_mm", "[[2,3],[3,5]]", "[\"c10::Float8_e4m3fn\"]", ""),
                6 + 15 + 2 * 10, 0);
    assert_near(bytes("aten::mm", "[[2,3],[3,5]]", "", ""), 0, 0);
    assert_near(bytes("aten::cudnn_convolution", "[[2,3,8,8],[16,3,3,3]]", "[\"float\"]",
                      "[\"\",\"\",\"[1, 1]\",\"[2, 2]\",\"[1, 1]\",\"1\"]"),
                4 * (384 + 432 + 512), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_is_2mnk_and_a_bias_adds_mn),
        cmocka_unit_test(a_convolution_counts_its_output),
        cmocka_unit_test(a_backward_convolution_counts_the_gradients_that_are_wanted),
        cmocka_unit_test(attention_is_halved_if_causal_and_has_five_products_backward),
        cmocka_unit_test(attention_has_no_count_unless_its_mask_is_plain),
        cmocka_unit_test(a_call_moves_each_of_its_tensors_once),
        cmocka_unit_test(odd_shapes_have_no_count),
        cmocka_unit_test(any_text_gives_a_finite_count),
        cmocka_unit_test(a_shape_is_described_without_its_scalars),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
