/* Keeps other people's processes out of a job's recording.
 *
 * Such a process matters only if it shares a GPU with the job, so its facts are held back until the
 * job is given that GPU or uses it. Until then the sink learns only that someone else is on the
 * GPU, from a process fact with no pid. */
#pragma once

#include "base/memory.h"
#include "model/sink.h"

enum gpu_user { USED_BY_NOBODY, USED_BY_OTHERS, USED_BY_JOB };

struct process_filter {
    bool names_only_the_job;    /* even a process that shares a GPU with it stays unnamed */
    ARRAY(enum gpu_user) users; /* by device */
    ARRAY(struct process) held;
};

/* Passes the fact to the sink, or holds it back. A fact that shows a GPU to be the job's releases
 * those held for that GPU. A zeroed filter is ready to use. */
void process_filter_apply(struct process_filter *filter, const struct fact *fact,
                          struct sink *sink);
