/* Makes several files into one job, with one clock and one numbering of devices.
 *
 * The files may be replayed one after another, earliest first, or in turns as they grow. A device
 * that several of them sampled becomes one. A file's samples of it are dropped up to the last that
 * had been seen when the file defined it, so that files in sequence count nothing twice. */
#pragma once

#include "base/map.h"
#include "source/align.h"
#include "source/filter.h"

/* How one part of a file maps onto the merged job. The parts of all the files are numbered together
 * from 0, and each part's job has that number as its `source`. */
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

/* The part that the input is in, or NULL before its first job. */
const struct merged_part *merge_input_part(const struct merge_input *input);

/* NULL if there is no such part. */
const struct merged_part *merge_part(const struct merge *merge, int source);

/* A time of the part's, on the job's clock. */
int64_t merged_time(const struct merged_part *part, int64_t time);

/* A sink that maps the events of a part that has already been merged. Of the facts, it drops the
 * job and the devices. It changes nothing in the merger, so several may work at once. */
struct event_mapper {
    struct filter filter;
    struct merged_part part; /* a shallow copy, since a job that comes again may change the rank */
};

struct sink *event_mapper_init(struct event_mapper *mapper, const struct merged_part *part,
                               struct sink *out);
