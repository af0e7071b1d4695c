#include "model/samples.h"

int samples_column(const struct samples *samples, enum metric metric)
{
    for (size_t column = 0; column < samples->width; column++) {
        if (samples->metric[column] == metric)
            return (int)column;
    }
    return -1;
}

struct samples samples_within(const struct samples *samples, int64_t from, int64_t to)
{
    struct samples part = *samples;

    for (; part.rows > 0 && part.time[0] < from; part.rows--) {
        part.time++;
        part.value += part.width;
    }
    while (part.rows > 0 && part.time[part.rows - 1] > to)
        part.rows--;
    return part;
}

void samples_row(const struct samples *samples, size_t row, struct reading *reading)
{
    reading->known = METRIC_SET_EMPTY;
    for (size_t column = 0; column < samples->width; column++)
        reading_set(reading, samples->metric[column],
                    samples->value[row * samples->width + column]);
}

static void add_columns(struct table *table, struct metric_set metrics)
{
    struct samples *samples = &table->samples;
    size_t narrow = samples->width;

    table->metrics = metric_set_union(table->metrics, metrics);
    FOR_EACH_METRIC(metric, metrics)
        samples->metric[samples->width++] = (uint16_t)metric;

    /* Spread the rows out from the last cell back, so that none is overwritten before it moves. */
    table->value.count = samples->rows * samples->width;
    ARRAY_RESERVE(table->value, table->value.count);
    for (size_t cell = table->value.count; cell-- > 0;) {
        size_t row = cell / samples->width;
        size_t column = cell % samples->width;
        table->value.at[cell] = column < narrow ? table->value.at[row * narrow + column] : UNKNOWN;
    }
}

void table_add(struct table *table, int64_t time, const struct reading *reading)
{
    struct samples *samples = &table->samples;
    struct metric_set added = metric_set_difference(reading->known, table->metrics);

    if (!metric_set_is_empty(added))
        add_columns(table, added);
    ARRAY_PUSH(table->time, time);
    ARRAY_RESERVE(table->value, table->value.count + samples->width);
    for (size_t column = 0; column < samples->width; column++)
        table->value.at[table->value.count++] = reading_get(reading, samples->metric[column]);
    samples->rows++;
    samples->time = table->time.at;
    samples->value = table->value.at;
}

void table_clear(struct table *table)
{
    table->samples.rows = table->time.count = table->value.count = 0;
}

void table_free(struct table *table)
{
    free(table->time.at);
    free(table->value.at);
}
