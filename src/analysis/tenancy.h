/* Which of the job's processes held which GPU, and whether they worked there or only left a
 * context. In a log or a look at a host, every process is the job's. */
#pragma once

#include "analysis/summary.h"

struct tenant {
    const struct device_summary *gpu;
    const struct process *process;
    size_t host; /* the place of its host's first device */
    int64_t since, until;
    bool stray;
};

struct tenancy {
    ARRAY(struct tenant) tenants; /* by host, then by pid */
};

/* free(tenants.at) releases it. */
struct tenancy tenancy_find(const struct summary *summary);
