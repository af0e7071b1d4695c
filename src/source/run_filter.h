/* A sink that hides, from one run of a batch job, the GPUs that only its other runs had.
 *
 * A run's files hold samples of all their host's GPUs. While it runs, a GPU that only another run
 * was given or used may be anyone's, so those samples must not count for the job. */
#pragma once

#include "base/names.h"
#include "source/filter.h"
#include "source/job_file.h"

/* Which runs were given each GPU, or used it. */
struct run_gpus {
    struct names identities;
    struct map pairs; /* the set of (run, GPU), and of (any run, GPU) */
};

/* Reads the files' facts and events, if they are of several runs. Zero `gpus` first. */
bool run_gpus_find(struct run_gpus *gpus, const struct job_files *files, struct error *error);
void run_gpus_free(struct run_gpus *gpus);

struct run_device {
    uint32_t gpu; /* its place in `identities` */
    int parent;
    bool is_gpu, hidden;
};

struct run_filter {
    struct filter filter;
    struct run_gpus *gpus;
    int run;
    ARRAY(struct run_device) devices; /* of the file, by id */
};

/* Returns the sink for the file, which is `out` if there is nothing to hide. It drops only facts:
 * the merger then drops the samples of the devices that were never defined. */
struct sink *run_filter_init(struct run_filter *filter, struct run_gpus *gpus,
                             const struct job_file *file, struct sink *out);
void run_filter_free(struct run_filter *filter);
