/* Dates and times as nvidia-smi, `date`, Windows and spreadsheets write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum date_order { DATE_ORDER_UNKNOWN, DATE_MONTH_FIRST, DATE_DAY_FIRST };

struct timestamp {
    int64_t time;          /* in ns, with 05/03 read month first and a local time taken as UTC */
    int64_t day_first;     /* the time with the day first, if the date allows; else `time` */
    int64_t wrap;          /* 0 if it has a date; otherwise `time` starts again after this long */
    enum date_order order; /* where a date such as 25/03 shows it */
    bool either_order;     /* its date could be in either, as 05/03 and 05/05 could */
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

/* The nanoseconds since an earlier timestamp's time, across one wrap if need be; 0 if either is
 * unknown.
 */
int64_t timestamp_since(struct timestamp timestamp, int64_t earlier);
