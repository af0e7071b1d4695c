#include "import/logs/lookahead.h"

#include "base/clock.h"
#include "import/logs/device_table.h"

static bool is_near(const struct row *row, const struct row *other)
{
    return row->time != UNKNOWN && llabs(row->time - other->time) < FAR_APART;
}

const struct row *lookahead_first(const struct row *rows, size_t count)
{
    const struct row *first = NULL;
    size_t timed = 0;

    for (const struct row *row = rows; row < rows + count; row++)
        timed += row->time != UNKNOWN;
    for (const struct row *row = rows; row < rows + count; row++) {
        size_t near = 0;
        if (row->time == UNKNOWN)
            continue;
        first = first ? first : row;
        for (const struct row *other = rows; other < rows + count; other++)
            near += is_near(other, row);
        if (3 * near > timed)
            return row;
    }
    return first;
}

/* Follows the first GPU through the rows. */
struct timing lookahead_timing(const struct row *rows, size_t count)
{
    struct timing timing = {.first = lookahead_first(rows, count), .interval = UNKNOWN};
    struct device_table table = {0};
    struct interleaving writers = {0};
    ARRAY(int64_t) waits = {0};
    size_t samples = 0, stamped = 0, repeated = 0;
    int64_t last = UNKNOWN;

    for (const struct row *row = rows; timing.first && row < rows + count; row++) {
        if (row->kind != ROW_SAMPLE || (row->time != UNKNOWN && !is_near(row, timing.first)) ||
            device_table_find(&table, row)->device.id != 0)
            continue;
        samples++;
        if (row->time == UNKNOWN ||
            (row->time == last && !row->timestamp_is_own && !row->begins_burst))
            continue;
        stamped++;
        repeated += row->time == last;
        if (last != UNKNOWN && row->time > last)
            ARRAY_PUSH(waits, row->time - last);
        last = row->time;
        interleaving_add(&writers, row, row->time);
    }
    interleaving_finish(&writers);
    if (2 * stamped <= samples - (samples == 2)) {
        timing.first = NULL;
    } else if (waits.count) {
        qsort(waits.at, waits.count, sizeof *waits.at, clock_compare);
        timing.interval = waits.at[(waits.count - 1) / 2];
        /* Where several ranks log one GPU, the short waits between them are not the interval. */
        if (writers.verdict == INTERLEAVING_CERTAIN)
            timing.interval = MAX(timing.interval, writers.period);
    }
    timing.coarse = timing.first && 2 * repeated + 1 >= stamped && repeated > 1;
    free(waits.at);
    device_table_free(&table);
    return timing;
}
