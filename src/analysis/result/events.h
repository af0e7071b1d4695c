/* The parts of the result that come from events. Times are in nanoseconds. */
#pragma once

#include "analysis/stats/histogram.h"
#include "analysis/stats/interval.h"
#include "base/clock.h"
#include "base/map.h"
#include "timeline/event_names.h"

/* Of the events that moved a known number of bytes. */
struct byte_stats {
    struct histogram size;
    struct histogram rate; /* bytes a second, of transfers */
    int64_t time;
    int64_t pageable_count, pageable_bytes, pageable_time;
};

/* How a row's total time differs between ranks. */
struct rank_spread {
    int ranks; /* that had such events */
    int slowest;
    int64_t min, max;
};

/* The events that have one kind and one name. */
struct stats_row {
    struct histogram time;
    int64_t child_time;       /* the part of time.total in nested slices; the rest is self time */
    struct byte_stats *bytes; /* or NULL */
    struct rank_spread spread;
    int64_t unfinished;
    int64_t payload_count; /* of the ranges or marks that carry a number */
    double payload_sum;
    int32_t detail[3]; /* an OpenACC construct's gangs, workers and vector length, when last seen */
    uint32_t number;   /* of its name; the index of every `by_name` array in the result */
    char *name;        /* demangled, and valid UTF-8 */
};

void stats_row_free(struct stats_row *row);

struct stats_table {
    ARRAY(const struct stats_row *) rows; /* the longest total time first */
    int64_t count, total;
};

struct event_stats {
    struct stats_table tables[NAME_TABLES]; /* by event kind, and FOLDED_RANGES */
    ARRAY(struct stats_row) by_name;
    int64_t count;
    int64_t start, end; /* from the first event to the last, if there are any */
};

void event_stats_free(struct event_stats *events);

/* The GPU operations that were launched while a range was open. */
struct range_work {
    int64_t time, count;
};

struct range_works {
    ARRAY(struct range_work) by_name;
};

/* A unit of work that the user names, such as a token. */
struct work_unit {
    char name[64];
    const char *range; /* whose payloads add up to the count; NULL if the count is given */
    double count;      /* NaN if no such range has a payload */
};

struct work_units {
    ARRAY(struct work_unit) list;
};

/* When operations of several kinds overlap, the time counts for the kind listed first. */
enum work_kind { WORK_COMPUTE, WORK_COMMUNICATION, WORK_COPY, WORK_KINDS };

enum { BUSY_BINS = 256 };

/* A GPU's busy time in bins of equal width. The width doubles whenever the trace outgrows the
 * bins. */
struct busy_curve {
    int shift;     /* a time's bin is time >> shift */
    int64_t first; /* the bin of covered[0] */
    int64_t covered[BUSY_BINS];
    int64_t paused[BUSY_BINS]; /* the time in which tracing was off */
};

/* When one GPU was running operations. */
struct busy {
    int64_t count; /* of operations */
    int64_t first, last;
    int64_t total;               /* the union of all operations */
    int64_t exposed[WORK_KINDS]; /* the part of `total` for each enum work_kind */
    struct busy_curve *curve;
};

/* Notes that tracing was off, once all the operations are in the curve. */
void busy_add_pause(const struct busy *busy, struct interval pause);

struct gpu_times {
    ARRAY(struct busy) by_device;
    struct map contexts; /* the set of devices on which the job created a context */
    struct map workers;  /* the set of map_key(pid, device) that had operations */
};

void gpu_times_free(struct gpu_times *times);
