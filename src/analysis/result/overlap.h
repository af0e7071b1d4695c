/* The part of the result that says when the job's GPUs worked together, and when none did. */
#pragma once

#include <stdbool.h>

/* In seconds. It is zeroed if the GPUs' use is unknown. */
struct overlap {
    double seconds;
    double mean_busy; /* the mean GPU's work */
    double most_busy; /* that of whichever GPU was busiest at each moment */
    double none_busy; /* in which no GPU worked; from samples, at least that much */
};

/* Of the whole job, and of the span that advice is about. */
struct overlaps {
    struct overlap whole, judged;
};

/* For how many seconds Spark's processes kept a core busy while no GPU was, by the samples. */
struct driver_cpu {
    bool is_known; /* the job has a driver */
    double driver, busiest_executor;
};
