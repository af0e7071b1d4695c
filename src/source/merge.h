/* Makes several files into one job, with one clock and one numbering of devices.
 *
 * The files may be replayed one after another, earliest first, or in turns as they grow. A device
 * that several files sampled becomes one device. When a file defines such a device, the merger
 * notes the time of the device's latest sample so far, and drops the file's samples up to that
 * time. So overlapping files count nothing twice. */
#pragma once

#include "base/map.h"
#include "source/align.h"
#include "source/filter.h"

/* How one part of a file maps onto the merged job. The parts of all the files are numbered together
 * from 0, and each part's job fact has that number as its `source`. The analysis treats each part
 * as a file. */
struct merged_part {
    int source;
    size_t file;    /* counted as the files were added */
    int64_t number; /* within that file */
    int rank;       /* given to the events and tasks that have none */
    struct clock_shift shift;
    struct map ids;           /* from the part's device ids to the job's */
    struct map covered_until; /* from the job's ids to the time up to which samples are dropped */
};

struct merge;
struct merge_input;

struct merge *merge_new(struct sink *out);
void merge_free(struct merge *merge);

/* Adds a file of the given run. The input lives as long as the merger. */
struct merge_input *merge_add(struct merge *merge, int run, struct clock_shift shift);
struct sink *merge_input_sink(struct merge_input *input);

/* The part that the input is reading, or NULL before its first job fact. */
const struct merged_part *merge_input_part(const struct merge_input *input);

/* NULL if there is no such part. */
const struct merged_part *merge_part(const struct merge *merge, int source);

/* Converts a time from the part's clock to the merged job's. */
int64_t merged_time(const struct merged_part *part, int64_t time);

/* A sink that maps the events of a part that has already been merged. Of the facts, it drops the
 * job and the devices. It changes nothing in the merger, so several may work at once. */
struct event_mapper {
    struct filter filter;
    struct merged_part part; /* a shallow copy, since a later job fact may change the rank */
};

struct sink *event_mapper_init(struct event_mapper *mapper, const struct merged_part *part,
                               struct sink *out);
