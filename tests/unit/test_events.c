#include <stdio.h>
#include <string.h>

#include "analysis/stats/histogram.h"
#include "base/clock.h"
#include "base/names.h"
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
            *map_reach(&map, (uint64_t)key << 20) = step;
        else
            map_remove(&map, (uint64_t)key << 20);
    }
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_events_come_back_exactly_and_damage_is_survived),
        cmocka_unit_test(the_median_is_within_one_percent),
        cmocka_unit_test(a_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
