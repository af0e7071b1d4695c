/* Samples the host. It starts the sensors, keeps the devices and readers that they register, has
 * threads call those readers, and hands the results to a sink. It is never freed, since a thread
 * that hung in a driver may return at any time. */
#pragma once

#include "model/sink.h"
#include "record/process_tree.h"
#include "record/sampler_pool.h"

struct sampler_options {
    int64_t interval;
    /* With `devices`, only those GPUs and the power meters are read. */
    const char *devices; /* "all", or a list of indices, UUIDs and PCI addresses */
    enum vendor vendor;  /* of those GPUs; VENDOR_NONE takes the first that has any */
    const struct allocation *allocation; /* if not NULL, only what belongs to it is read */
    /* The job's, for its CUDA_VISIBLE_DEVICES and the like; NULL if the job inherits ours. */
    const struct buffer *environment;
    bool finds_gpus;   /* which of `devices` are the job's is decided after it ends */
    bool low_overhead; /* only power is read each tick, and less often where that is slow */
    bool live_view;    /* the host and the links are read more often */
};

struct sampler;

/* Starts discovery and returns at once. `tree` is NULL when there is no job to follow. `wake` is as
 * for sampler_pool_new(). */
struct sampler *sampler_start(const struct sampler_options *options, const char *host,
                              struct process_tree *tree, int wake);

struct sampler_pool *sampler_pool_of(struct sampler *sampler);

/* Once discovery is over: fails, saying why, if no GPU is being read or one that was asked for is
 * not. `explained` is set if a sensor's own note gives the reason. */
bool sampler_check(struct sampler *sampler, bool *explained, struct error *error);

/* The id of a GPU that a probe has described, by its UUID or PCI address. One that no sensor knows
 * is added, with no samples. */
int sampler_find_gpu(struct sampler *sampler, const struct device *gpu);

/* A hash that is equal for ranks that see the same GPUs and meters. */
uint64_t sampler_hash_devices(struct sampler *sampler, uint64_t seed);

/* On standby, while another rank samples the host, only this rank's processes and the GPUs that it
 * was given are sampled. */
void sampler_set_standby(struct sampler *sampler, bool standby);

/* Adds a note for each of the job's processes that is still on a GPU. */
void sampler_note_survivors(struct sampler *sampler);

/* Gives the sink what was read since the last call. Only one thread may call it. */
void sampler_drain(struct sampler *sampler, struct sink *sink);
