/* A Slurm job's allocation on this node, as the environment of its prolog describes it. Slurm sets
 * those variables itself. Of their values, only the job's name is its user's text. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "model/fact.h"

/* Energy comes from the GPUs' counters, so it loses nothing by a long interval. */
#define ALLOCATION_INTERVAL (5 * SECOND)
#define ALLOCATION_FOLDER "/var/log/gpuwhy"

struct allocation {
    int job;
    int uid;
    const char *node;   /* Slurm's name for this host, or NULL */
    const char *gpus;   /* Slurm's numbers for them, or their UUIDs, with commas */
    enum vendor vendor; /* of the GPUs, or VENDOR_NONE if Slurm does not say */
};

/* Fails unless this is root, in that job's prolog, and the job has a GPU on this node. */
bool allocation_from_prolog(int job, struct allocation *allocation, struct error *error);

/* The job fact. The files of all nodes share its id, which is the batch job's. */
struct job allocation_describe(const struct allocation *allocation);

/* Appends FOLDER/JOB.ATTEMPT.NODE.gpuwhy. A `folder` of NULL is ALLOCATION_FOLDER. */
void allocation_add_path(const struct job *job, const char *folder, struct buffer *path);
