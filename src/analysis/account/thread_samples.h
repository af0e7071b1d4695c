/* Adds up a unit's stack samples: each thread's time in each stack and state, and how much of that
 * time its GPU was idle, by the GPU's own readings. */
#pragma once

#include "analysis/account/tallies.h"
#include "analysis/pass.h"
#include "analysis/stats/time_log.h"

struct sample_total {
    uint32_t track, stack;
    enum thread_state state;
    bool is_in_driver;
    int64_t time;
    int64_t before_work; /* the part of `time` before the GPU's first work... */
    int64_t after_work;  /* ...the rest, for which the GPU's use is known... */
    int64_t idle;        /* ...and that, weighted by the GPU's idleness */
    int64_t blamed;      /* the idleness that thread_samples_tally() put down to it */
};

struct idleness {
    int64_t until;
    uint32_t percent;
};

struct sampled_gpu {
    int64_t first_work;
    struct time_log_reader reader;
    ARRAY(struct idleness) readings;
};

struct process_gpu {
    bool is_known;
    bool is_listed;          /* on the GPU, so that is no guess */
    bool is_driver;          /* it is one of the processes of a Spark job's driver */
    struct sampled_gpu *gpu; /* or NULL */
};

/* Zero it. */
struct thread_samples {
    ARRAY(struct sample_total) totals;
    struct map by_key;
    ARRAY(struct process_gpu) processes; /* by their numbers in the timeline */
    ARRAY(struct sampled_gpu *) gpus;    /* by device */
    struct interval span;
};

void thread_samples_add(struct thread_samples *samples, const struct slices *slices,
                        const struct pass_context *context);

/* Adds the totals to the tallies of their sites, and to `host`. `of_stacks` has each stack's site.
 * With `blames_idleness`, the GPUs' idle time goes to the threads that feed them. */
void thread_samples_tally(struct thread_samples *samples, const struct tracks *tracks,
                          const uint32_t *of_stacks, bool blames_idleness,
                          struct site_tallies *tallies, struct sampled_host *host);

void thread_samples_free(struct thread_samples *samples);
