#include "export/backlog.h"

void backlog_add(struct backlog *backlog, const struct samples *samples)
{
    struct metric_set read = {0};

    for (size_t column = 0; column < samples->width; column++)
        metric_set_add(&read, samples->metric[column]);
    for (size_t row = 0; row < samples->rows; row++) {
        struct reading reading;
        struct backlog_row kept = {
            samples->time[row],   backlog->rows.count, samples->device, samples->ticks, read,
            backlog->values.count};
        ARRAY_PUSH(backlog->rows, kept);
        samples_row(samples, row, &reading);
        FOR_EACH_METRIC(metric, read)
            ARRAY_PUSH(backlog->values, reading_get(&reading, metric));
    }
}

static int compare_rows(const void *a, const void *b)
{
    const struct backlog_row *x = a, *y = b;
    if (x->time != y->time)
        return x->time < y->time ? -1 : 1;
    return x->order < y->order ? -1 : 1;
}

void backlog_sort(struct backlog *backlog)
{
    if (backlog->rows.count)
        qsort(backlog->rows.at, backlog->rows.count, sizeof *backlog->rows.at, compare_rows);
}

void backlog_apply(const struct backlog *backlog, const struct backlog_row *row,
                   struct reading *reading)
{
    size_t at = row->values;

    reading->known = metric_set_difference(reading->known, row->read);
    FOR_EACH_METRIC(metric, row->read)
        reading_set(reading, metric, backlog->values.at[at++]);
}

void backlog_clear(struct backlog *backlog)
{
    backlog->rows.count = backlog->values.count = 0;
}

void backlog_free(struct backlog *backlog)
{
    free(backlog->rows.at);
    free(backlog->values.at);
}
