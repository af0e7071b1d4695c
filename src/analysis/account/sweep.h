/* Adds up one GPU's segments (causes.h): for its whole trace, the judged span and each step, in
 * time and in energy, and for each site. */
#pragma once

#include "analysis/account/tallies.h"
#include "analysis/power_log.h"
#include "analysis/result/result.h"
#include "analysis/stats/time_log.h"

/* In the order of their starts. */
struct spans {
    const struct interval *at;
    size_t count;
};

struct sweep_input {
    const struct time_log *segments;
    const uint32_t *sites; /* by the segments' contexts */
    const struct sites *site_table;
    const uint32_t *paths;      /* by the segments' contexts; NULL if call paths are not kept */
    struct time_log *cause_log; /* to be written; or NULL */
    bool is_likely_server;
    bool is_stray;           /* it ran next to nothing, so it is not judged */
    bool lacks_work;         /* some may be missing from the trace, so no gap can be explained */
    struct spans missing;    /* in which it may have run work that the trace lacks */
    struct spans peer_waits; /* in which a communication kernel's peer had not come */
    const struct device_result *gpu;
    const struct busy *busy; /* its curve is told of the pauses */
    struct power_log *power;
};

/* Returns the GPU's account, and adds it to those in the result: the job's and its steps'. */
struct gpu_account sweep_gpu(const struct sweep_input *input, struct site_times *site_times,
                             struct result *result);
