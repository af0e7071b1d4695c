/* Which Slurm job a process is of, for a recorder that runs as root. Unlike proc_slurm_job(), this
 * believes nothing that a user can set: no environment, and no name or title of a user's process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A slurmstepd on this node. */
struct slurm_step {
    int pid;         /* 0 for none */
    int64_t started; /* as proc_running_since() gives it */
    bool spans_job;  /* it is the extern or the batch step, which last as long as the job */
};

/* One of the job's steps. One that spans the job is preferred. */
struct slurm_step slurm_steps_find(int64_t job);

/* The job whose cgroup the process is in, or whose step it descends from; or -1. */
int64_t slurm_steps_job_of(int pid);
