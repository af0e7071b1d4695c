/* One of the two jobs that are compared. */
#pragma once

#include "analysis/result/summary.h"

enum side { BEFORE, AFTER, SIDES };

struct compared_job {
    const struct result *result; /* NULL if only its saved analysis was given */
    struct summary summary;
    struct names gpu_models;
    const struct findings *findings; /* only their list is set, in a saved analysis */
};

/* It points into the result. names_free() releases `gpu_models`. */
struct compared_job side_of_result(const struct result *result);

/* The first finding with this id, or NULL. */
const struct finding *side_find(const struct compared_job *job, const char *id);

static inline bool side_is_traced(const struct compared_job *job)
{
    return job->summary.traced_time >= 0;
}
