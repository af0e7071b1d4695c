/* Keeps only the time in which a range was open, and closes up the time between. What follows then
 * sees one unbroken job, which begins when the range first opens. Times are on the merged job's
 * clock. */
#pragma once

#include "source/filter.h"
#include "source/spliced_work.h"

struct kept_span {
    int64_t start, end;
    int64_t moved_to; /* its start, once the time before it is closed up */
};

/* A splice with no spans keeps everything. */
struct splice {
    const char *range;
    ARRAY(struct kept_span) spans;
    struct spliced_work work;
};

/* A sink that gathers the spans of the ranges called `splice->range`, with or without a per-call
 * suffix. A range that never closes must have been marked by open_ranges.h. */
struct splice_finder {
    struct sink sink;
    struct splice *splice;
    int64_t last_time;
    size_t joined; /* how many spans there were when they were last joined */
};

struct splice_finder splice_finder_new(struct splice *splice);

/* Fails if the range was never open, or was so in too many separate spans. */
bool splice_finder_finish(struct splice_finder *finder, struct error *error);

/* Once the spans are known, a second replay into this sink finds the GPU work to keep. Then call
 * spliced_work_finish(). */
struct splice_finder splice_work_finder_new(struct splice *splice);

void splice_free(struct splice *splice);

/* How much time is kept. */
int64_t splice_duration(const struct splice *splice);

/* A sink that passes on each event's part in the spans, and the samples that tell of them. */
struct splice_filter {
    struct filter filter;
    const struct splice *splice;
    int64_t interval;                       /* between the file's samples */
    ARRAY(struct spliced_counter) counters; /* by device */
    ARRAY(int64_t) times, values;
};

struct sink *splice_filter_init(struct splice_filter *filter, const struct splice *splice,
                                struct sink *out);
void splice_filter_free(struct splice_filter *filter);
