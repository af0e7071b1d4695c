/* Finds steady growth in a series of readings of memory, in bounded memory.
 *
 * The series is cut into stretches wherever most of the memory is freed. The current stretch is
 * kept as bins of time, whose width doubles as they fill. */
#pragma once

#include "analysis/result/trends.h"

/* What the memory is, which says how much growth matters. */
enum memory_kind { MEMORY_OF_GPU, MEMORY_OF_HOST, MEMORY_OF_JOB };

/* Zero it, and set `kind`. Amounts are in bytes. */
struct leak_finder {
    enum memory_kind kind;
    double capacity;        /* the most that there is room for, as last known; or 0 */
    struct interval series; /* from the first reading to the last */
    double latest;

    ARRAY(struct memory_bin) bins;
    int64_t start, width; /* of the stretch, and of a bin */
    double peak;          /* in the stretch */

    /* Of the stretches that grew and were freed. */
    struct memory_growth worst;
    int harmless; /* how many of them never came near the capacity */
    double harmless_peak;
};

/* A reading that is no later than the last is ignored. */
void leak_finder_take(struct leak_finder *finder, int64_t time, double bytes);

/* The memory has been freed, whatever the next reading is. */
void leak_finder_end_stretch(struct leak_finder *finder);

/* The growth that matters most so far, without its device. Its rate is 0 if there is none. With
 * `only_current`, it must not have been freed. */
struct memory_growth leak_finder_find(const struct leak_finder *finder, bool only_current);

void leak_finder_free(struct leak_finder *finder);
