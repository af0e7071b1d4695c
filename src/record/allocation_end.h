/* Notices that an allocation has ended, in case no epilog says so.
 *
 * While the job has a step on this node, it goes on. Having none proves nothing: the job may be
 * idle, and even its extern step can be killed. So Slurm's controller is asked then, at growing
 * intervals. If it does not answer, the end of a step that spanned the job is believed. */
#pragma once

#include "record/slurm_steps.h"
#include "record/squeue.h"

struct allocation_end {
    const struct allocation *allocation;
    struct slurm_step step; /* the last that spanned the job; its pid is 0 once it has ended */
    int64_t next_look, pause;
    struct squeue squeue;
};

struct allocation_end allocation_end_new(const struct allocation *allocation, int64_t now);

/* Never waits, and may be called as often as is wanted. */
bool allocation_end_has_come(struct allocation_end *end, int64_t now);
