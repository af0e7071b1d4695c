/* Tells a job's stalls from its ordinary pauses. */
#pragma once

#include "analysis/trends/gpu_job.h"

/* A pause that is unusual for its job. Whether it is a stall may depend on how the command ended,
 * and on the other GPUs. */
struct suspect {
    struct stall stall; /* it has no device yet, and `is_certain` holds however it ended */
    bool is_certain_if_fatal;
};

struct suspects {
    ARRAY(struct suspect) list;
};

/* Adds a job's suspects. `end` is how its current pause ends, if it is in one. Past a few, the
 * least certain and shortest are dropped, but never the current pause. */
void suspects_add(struct suspects *suspects, const struct gpu_job *job,
                  const struct periodic_stall *periodic, enum stall_end end);
