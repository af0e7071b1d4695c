/* Dates and times as nvidia-smi, `date`, Windows and spreadsheets write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum date_order { DATE_ORDER_UNKNOWN, DATE_MONTH_FIRST, DATE_DAY_FIRST };

struct timestamp {
    int64_t time;          /* in ns, with 05/03 read month first and a local time taken as UTC */
    int64_t day_first;     /* the same, read day first if the date allows that */
    int64_t wrap;          /* with no date, the period in ns at which `time` wraps; else 0 */
    enum date_order order; /* known only if the date shows it, as 25/03 does */
    bool either_order;     /* its day and month are both 12 or less, as in 05/03 or 05/05 */
    bool local;            /* it has a date and no zone */
    bool precise;          /* it states milliseconds */
};

enum timestamp_parts {
    TIMESTAMP_NONE,
    TIMESTAMP_IMPOSSIBLE,
    TIMESTAMP_DATE,
    TIMESTAMP_TIME,
    TIMESTAMP_BOTH
};

/* Sets `timestamp` only for TIMESTAMP_TIME and TIMESTAMP_BOTH. A time on a date that does not
 * exist, or is not on the timeline, is impossible. */
enum timestamp_parts timestamp_parse(const char *text, struct timestamp *timestamp);

/* The nanoseconds from `earlier` to the timestamp's `time`, allowing for one wrap; 0 if either is
 * UNKNOWN. */
int64_t timestamp_since(struct timestamp timestamp, int64_t earlier);
