#include <stdio.h>
#include <string.h>

#include "analysis/stats/histogram.h"
#include "base/clock.h"
#include "base/names.h"
#include "model/track.h"
#include "store/event_block.h"
#include "unit.h"

static struct event random_event(bool wild)
{
    int64_t start = random_below(wild ? TIME_MAX : 1000);
    struct event event = event_make((enum event_kind)random_below(EVENT_KINDS), start,
                                    start + random_below(wild ? TIME_MAX - start : 50));

    event.name = (uint32_t)random_below(4);
    event.pid = (int32_t)(wild ? random_bits() : random_bits() % 2);
    event.track = (int32_t)(wild ? random_bits() : 1);
    event.rank = (int32_t)random_below(3) - 1;
    event.bytes = wild ? (int64_t)random_bits() : random_below(2) - 1;
    event.flags = (uint16_t)(wild ? random_bits() : 0);
    event.detail[random_below(9)] = (int32_t)random_bits() >> (wild ? 0 : 31);
    if (event_link_is_mpi(&event))
        event.mpi.sequence = event.mpi.calls = -1;
    event_set_link(&event, (uint32_t)random_bits() >> (wild ? 0 : 28));
    return event;
}

TEST(any_events_come_back_exactly_and_damage_is_survived)
{
    static char *names[] = {"", "a", "kernel<\xff>", "d"};
    struct event_coder encoder = {0}, decoder = {0};

    for (int round = 0; round < 2000; round++) {
        struct event given[60];
        struct events decoded;
        struct buffer bytes = {0};
        size_t count = 1 + (size_t)random_below(LENGTH(given));
        int64_t first, last;

        for (size_t i = 0; i < count; i++)
            given[i] = random_event(round % 2);
        event_block_encode(&encoder,
                           &(struct events){count, given, LENGTH(names), names, NULL, NULL}, &bytes,
                           &first, &last);
        assert_true(event_block_decode(&decoder, &bytes, &decoded));
        assert_int_equal(decoded.count, count);
        for (size_t i = 0; i < count; i++) {
            assert_string_equal(decoded.names[decoded.at[i].name], names[given[i].name]);
            given[i].name = decoded.at[i].name;
            assert_memory_equal(&decoded.at[i], &given[i], sizeof given[i]);
            assert_true(first <= given[i].start && given[i].end <= last);
        }
        bytes.data[random_below((int64_t)bytes.size)] = (char)random_bits();
        for (size_t i = 0; event_block_decode(&decoder, &bytes, &decoded) && i < decoded.count; i++)
            assert_true(decoded.at[i].name < decoded.name_count &&
                        decoded.at[i].start <= decoded.at[i].end);
        buffer_free(&bytes);
    }
    event_coder_free(&encoder);
    event_coder_free(&decoder);
}

static uint32_t random_arguments(struct argument_table *table)
{
    static const char *const texts[] = {"", "shape", "[[1,2]]", "\xff"};
    struct argument arguments[3];
    size_t count = (size_t)random_below(4);

    for (size_t i = 0; i < count; i++) {
        arguments[i] =
            (struct argument){texts[random_below(4)], (enum argument_type)random_below(3),
                              .integer = (int64_t)random_bits() >> random_below(64)};
        if (arguments[i].type == ARGUMENT_TEXT)
            arguments[i].text = texts[random_below(4)];
    }
    return arguments_add(table, (struct argument_list){count, arguments});
}

static uint32_t random_stack(struct stack_table *table)
{
    uint32_t stack = 0;

    for (int64_t depth = random_below(5); depth > 0; depth--)
        stack = stacks_add(table, (struct stack_frame){stack, (int32_t)random_below(3) - 1,
                                                       random_below(2) ? "f" : "shape", "a.py"});
    return stack;
}

/* Interning makes equal numbers mean equal contents, so decoded ones are copied back to compare. */
TEST(any_arguments_and_stacks_come_back_and_damage_is_survived)
{
    static char *names[] = {"a", "b", "c", "d"};
    struct event_coder encoder = {0}, decoder = {0};
    struct argument_table arguments = {0};
    struct stack_table stacks = {0};

    for (int round = 0; round < 2000; round++) {
        struct event given[20];
        struct events decoded, events = {1 + (size_t)random_below(LENGTH(given)),
                                         given,
                                         LENGTH(names),
                                         names,
                                         &arguments,
                                         &stacks};
        struct buffer plain = {0}, bytes = {0};
        int64_t first, last;

        for (size_t i = 0; i < events.count; i++)
            given[i] = random_event(false);
        event_block_encode(&encoder, &events, &plain, &first, &last);
        for (size_t i = 0; i < events.count; i++) {
            given[i].arguments = random_arguments(&arguments);
            given[i].stack = random_stack(&stacks);
        }
        event_block_encode(&encoder, &events, &bytes, &first, &last);
        assert_memory_equal(bytes.data, plain.data, plain.size); /* all that older readers see */
        assert_true(event_block_decode(&decoder, &bytes, &decoded));
        for (size_t i = 0; i < events.count; i++) {
            assert_int_equal(arguments_copy(&arguments, decoded.arguments, decoded.at[i].arguments),
                             given[i].arguments);
            assert_int_equal(stacks_copy(&stacks, decoded.stacks, decoded.at[i].stack),
                             given[i].stack);
        }
        bytes.data[random_below((int64_t)bytes.size)] = (char)random_bits();
        for (size_t i = 0; event_block_decode(&decoder, &bytes, &decoded) && i < decoded.count; i++)
            assert_true(decoded.at[i].arguments <= decoded.arguments->ends.count &&
                        decoded.at[i].stack <= decoded.stacks->frames.count);
        buffer_free(&plain);
        buffer_free(&bytes);
    }
    event_coder_free(&encoder);
    event_coder_free(&decoder);
    arguments_free(&arguments);
    stacks_free(&stacks);
}

TEST(a_stack_that_is_too_deep_keeps_its_innermost_frame)
{
    struct stack_frame frames[STACK_DEPTH_MAX];
    struct stack_table stacks = {0};
    uint32_t stack = 0;

    for (int line = 1; line <= 1000; line++)
        stack = stacks_add(&stacks, (struct stack_frame){stack, line, "f", ""});
    assert_int_equal(stacks_unwind(&stacks, stack, frames), STACK_DEPTH_MAX);
    assert_int_equal(frames[0].line, 1);
    assert_int_equal(frames[STACK_DEPTH_MAX - 1].line, 1000);
    stacks_free(&stacks);
}

TEST(tracks_that_differ_in_any_field_get_numbers_of_their_own)
{
    const int32_t values[] = {INT32_MIN, -2, -1, 0, 512, INT32_MAX};
    struct track_table table = {0};

    for (uint32_t i = 0; i < 2 * 2 * 6 * 6 * 6 * 6; i++) {
        struct track track = {values[i / 2 % 6], values[i / 12 % 6], values[i / 72 % 6],
                              values[i / 432 % 6], i % 2};
        assert_int_equal(track_table_add(&table, track), i % (2 * 6 * 6 * 6 * 6));
    }
    track_table_free(&table);
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

TEST(the_median_is_within_one_percent)
{
    for (int round = 0; round < 1000; round++) {
        int64_t values[600], count = 1 + random_below(LENGTH(values)), bits = 1 + random_below(52);
        struct histogram histogram = {0};
        double sum = 0, squares = 0;

        for (int64_t i = 0; i < count; i++) {
            histogram_add(&histogram,
                          values[i] = random_below(INT64_C(1)
                                                   << (round % 2 ? bits : 1 + random_below(bits))));
            sum += (double)values[i];
        }
        for (int64_t i = 0; i < count; i++)
            squares += pow((double)values[i] - sum / (double)count, 2);
        qsort(values, (size_t)count, sizeof *values, compare);
        int64_t low = values[(count - 1) / 2], high = values[count / 2];
        double median = (double)(low + high) / 2,
               deviation = count > 1 ? sqrt(squares / (double)(count - 1)) : 0;
        assert_near(histogram_median(&histogram), median,
                    count <= HISTOGRAM_EXACT_MAX ? 0 : median * 0.008);
        assert_near(histogram_deviation(&histogram), deviation, deviation * 1e-9);
        assert_near(histogram.total, sum, sum * 1e-12);
        assert_true(histogram.min == values[0] && histogram.max == values[count - 1]);
        histogram_free(&histogram);
    }
}

TEST(a_map_agrees_with_an_array)
{
    int64_t model[500] = {0};
    struct map map = {0};

    for (int step = 1; step < 200000; step++) {
        int64_t key = random_below(LENGTH(model));
        const int64_t *found = map_find(&map, (uint64_t)key << 20);
        assert_int_equal(found ? *found : 0, model[key]);
        model[key] = random_below(2) * step;
        if (model[key])
            *map_get_or_add(&map, (uint64_t)key << 20) = step;
        else
            map_remove(&map, (uint64_t)key << 20);
    }
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_events_come_back_exactly_and_damage_is_survived),
        cmocka_unit_test(any_arguments_and_stacks_come_back_and_damage_is_survived),
        cmocka_unit_test(a_stack_that_is_too_deep_keeps_its_innermost_frame),
        cmocka_unit_test(tracks_that_differ_in_any_field_get_numbers_of_their_own),
        cmocka_unit_test(the_median_is_within_one_percent),
        cmocka_unit_test(a_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
