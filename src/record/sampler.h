/* The live producer: it is the sensors' registry, and hands what they read to a sink. Like the
 * lanes under it, it lives until the process ends. */
#pragma once

#include "model/sink.h"
#include "record/family.h"
#include "record/lanes.h"

struct sampler_options {
    int64_t interval;
    /* With `devices`, only those GPUs and the power meters are read. */
    const char *devices; /* "all", or a list of indices, UUIDs and PCI addresses */
    enum vendor vendor;  /* of those GPUs; VENDOR_NONE takes the first that has any */
    bool finds_gpus;     /* `devices` are only the candidates for being the job's */
    bool frugal;         /* only power is read at each tick, and less often where that is dear */
    bool brisk;          /* someone is watching, so the host and the links are read more often */
};

struct sampler;

/* Starts discovery and returns at once. `family` is NULL when there is no job to follow. */
struct sampler *sampler_start(const struct sampler_options *options, const char *host,
                              struct family *family, int wake);

struct lanes *sampler_lanes(struct sampler *sampler);

/* Once discovery is over: fails, saying why, if no GPU is being read or one that was asked for is
 * not. `explained` is set if a sensor's own note gives the reason. */
bool sampler_check(struct sampler *sampler, bool *explained, struct error *error);

/* The id of a GPU that a probe has described, by its UUID or PCI address. One that no sensor knows
 * is added, with no samples. */
int sampler_find_gpu(struct sampler *sampler, const struct device *gpu);

/* The same for ranks that see the same GPUs and meters. */
uint64_t sampler_hash_devices(struct sampler *sampler, uint64_t seed);

/* While another rank samples the host, only this rank's processes and its given GPUs are. */
void sampler_set_standby(struct sampler *sampler, bool standby);

/* Notes each process of the job's that is alive and on a GPU. */
void sampler_note_survivors(struct sampler *sampler);

/* Gives the sink everything since the last time. Only one thread may call it. */
void sampler_drain(struct sampler *sampler, struct sink *sink);
