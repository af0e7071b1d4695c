/* What the rules need to know of the order in which things happened to one GPU. */
#pragma once

#include "analysis/busy.h"

/* The samples in which a GPU was held back for some reason. */
struct restraint {
    int64_t count, clocked; /* all, and those with a known clock */
    double clocks;          /* the sum of those */
    struct interval when;
};

/* Zero it and set `longest_wait`. */
struct course {
    int64_t longest_wait; /* between samples, short of a gap */
    /* From the first sample that was busy to the last; 0 if none was. */
    struct interval active;
    int64_t first_time;           /* at which its use was known */
    double lead_seconds;          /* from then until it began, gaps aside */
    double seconds, busy_seconds; /* since it began, and gaps aside */
    double active_seconds, active_busy_seconds;
    struct restraint harmed, capped;
    struct restraint crawling; /* it was hard at work, far below its best clock */
    int64_t hard_at_work;      /* the samples in which that could be told */

    int64_t last_time, last_clock, best_clock;
    double last_use;
};

void course_add(struct course *course, const struct samples *samples);
