#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "model/fact.h"
#include "store/column.h"
#include "unit.h"

static int64_t next_value(int64_t style, int64_t last)
{
    static const int64_t extremes[] = {INT64_MAX, INT64_MIN + 1, 0, -1, INT64_MAX / 2 + 1, UNKNOWN};

    switch (style) {
    case 0:
        return (int64_t)random_bits();
    case 1:
        return extremes[random_below(LENGTH(extremes))];
    case 2:
        return random_below(4) ? UNKNOWN : random_below(100);
    case 3:
        return last + 1000 * (995 + random_below(10));
    default:
        return style == 4 ? 7 : UNKNOWN;
    }
}

TEST(any_column_comes_back_exactly)
{
    for (int round = 0; round < 5000; round++) {
        int64_t values[200], decoded[200], style = random_below(6);
        size_t count = 1 + (size_t)random_below(100), stride = 1 + (size_t)random_below(2);
        struct buffer bytes = {0};

        for (size_t i = 0; i < count; i++)
            values[i * stride] = next_value(style, i ? values[(i - 1) * stride] : 0);
        column_encode(&bytes, values, count, stride);
        struct cursor in = {(uint8_t *)bytes.data, (uint8_t *)bytes.data + bytes.size, false};
        column_decode(&in, decoded, count, 1);
        assert_false(in.failed);
        assert_ptr_equal(in.at, in.end);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(decoded[i], values[i * stride]);

        in = (struct cursor){(uint8_t *)bytes.data, (uint8_t *)bytes.data + bytes.size - 1, false};
        column_decode(&in, decoded, count, 1);
        assert_true(in.failed);
        buffer_free(&bytes);
    }
}

TEST(any_text_in_a_fact_comes_back_and_stays_one_cell)
{
    static const char *const pieces[] = {" ", "'", "\"", "%", "%41", "=", ",", ";", "\n", "é", "a"};

    for (int round = 0; round < 2000; round++) {
        struct fact fact = fact_new(FACT_JOB), back;
        struct buffer text = {0};

        for (int64_t left = random_below(12); left > 0; left--)
            buffer_add_text(&text, pieces[random_below(LENGTH(pieces))]);
        TEXT_COPY(fact.job.command, buffer_text(&text));
        fact.job.exit_code = (int)random_below(3) - 1;
        text.size = 0;
        fact_format(&fact, &text);
        assert_null(strpbrk(buffer_text(&text), ",;\"\n"));
        assert_true(fact_parse("job", buffer_text(&text), &back));
        assert_string_equal(back.job.command, fact.job.command);
        assert_int_equal(back.job.exit_code, fact.job.exit_code);
        buffer_free(&text);
    }
}

TEST(facts_from_later_versions_are_passed_over)
{
    struct fact fact;
    char device[] = "id=3 colour='deep red' kind=quantum index=1", huge[] = "id=99999999";

    assert_true(fact_parse("device", device, &fact));
    assert_int_equal(fact.device.kind, DEVICE_OTHER);
    assert_int_equal(fact.device.index, 1);
    assert_false(fact_parse("prophecy", huge, &fact));
    assert_false(fact_parse("device", huge, &fact));
}

TEST(decimals_come_back_exactly)
{
    for (int round = 0; round < 5000; round++) {
        int64_t value = (int64_t)random_bits() >> (1 + random_below(63)), back;
        int decimals = (int)random_below(10);
        struct buffer text = {0};

        units_add_fixed(&text, value, decimals);
        assert_string_equal(units_parse_fixed(buffer_text(&text), decimals, &back), "");
        assert_int_equal(back, value);

        text.size = 0;
        units_add_fixed(&text, value, 9);
        buffer_printf(&text, "E%+d", 9 - decimals);
        assert_string_equal(units_parse_fixed(buffer_text(&text), decimals, &back), "");
        assert_int_equal(back, value);
        buffer_free(&text);
    }
}

TEST(copied_text_is_whole_characters)
{
    char small[5];

    TEXT_COPY(small, "abcé");
    assert_string_equal(small, "abc");
    TEXT_COPY(small, "a\xff\xed\xa0");
    assert_string_equal(small, "a???");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_column_comes_back_exactly),
        cmocka_unit_test(any_text_in_a_fact_comes_back_and_stays_one_cell),
        cmocka_unit_test(facts_from_later_versions_are_passed_over),
        cmocka_unit_test(decimals_come_back_exactly),
        cmocka_unit_test(copied_text_is_whole_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
