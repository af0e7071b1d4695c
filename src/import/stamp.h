/* Dates and times as nvidia-smi, `date`, Windows and spreadsheets write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stamp {
    int64_t time;
    /* The other reading of an ambiguous one, else the same: the hour that is repeated when summer
     * time ends, or day and month the other way round. */
    int64_t alternative;
    int64_t wrap; /* 0 if it has a date; otherwise `time` starts again after this long */
};

enum stamp_parts { STAMP_NONE, STAMP_DATE, STAMP_TIME, STAMP_BOTH };

/* A time with no zone is in the local one. `stamp` is not set for STAMP_NONE or STAMP_DATE. */
enum stamp_parts stamp_parse(const char *text, struct stamp *stamp);

/* The wait since an earlier stamp's time, across one wrap if need be; 0 if either is unknown. */
int64_t stamp_since(struct stamp stamp, int64_t earlier);
