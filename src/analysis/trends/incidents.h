/* Decides which of the GPUs' suspects are stalls, and joins those that began together. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/trends/trend_log.h"

struct incident_finder {
    const struct result *result;
    const struct trend_log *log;
    ARRAY(struct stall) stalls;
};

/* `periodic` is that of the GPU's current job. */
void incidents_add_gpu(struct incident_finder *finder, const struct device_result *device,
                       const struct periodic_stall *periodic);

/* Fills in the incidents and the doubts of `out`, and frees the finder's memory. */
void incidents_finish(struct incident_finder *finder, struct trends *out);
