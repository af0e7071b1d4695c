/* How quantities are written for people. */
#include "base/units.h"
#include "unit.h"

static void what_rounds_to_nothing_is_a_plain_zero(void **state)
{
    static const double values[] = {0, -0.0, 1.7e-13, -1.7e-13, 4.9e-10};

    (void)state;
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        assert_string_equal(units_joules(values[i]).text, "0 J");
        assert_string_equal(units_watt_hours(values[i]).text, "0 Wh");
        assert_string_equal(units_number(values[i]).text, "0");
        assert_string_equal(units_bytes(values[i]).text, "0 B");
        assert_string_equal(units_span(values[i]).text, "0 ns");
    }
    assert_string_equal(units_watt_hours(1e-6).text, "0 Wh");
}

static void small_quantities_keep_their_digits(void **state)
{
    (void)state;
    assert_string_equal(units_joules(1e-9).text, "0.000000001 J");
    assert_string_equal(units_joules(0.01234).text, "0.0123 J");
    assert_string_equal(units_number(-0.5).text, "-0.500");
    assert_string_equal(units_duration(1).text, "0.00000100 ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_rounds_to_nothing_is_a_plain_zero),
        cmocka_unit_test(small_quantities_keep_their_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
