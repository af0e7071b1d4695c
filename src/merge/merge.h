/* Makes several files into one job. They are played into it one after another, earliest first.
 * A device that several of them sampled becomes one, and where they overlap in time the earlier
 * file's series is kept, so nothing is counted twice. */
#pragma once

#include "merge/align.h"

struct merge;

struct merge *merge_new(struct sink *out);

/* The sink for the next file, whose events then all have the rank that it has, if any. It is valid
 * until the next call. */
struct sink *merge_next(struct merge *merge, int run, struct clock_shift shift);

void merge_free(struct merge *merge);
