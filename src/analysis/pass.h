/* A pass reads the timeline, and fills in one part of the result.
 *
 * A job's files are analysed in *units*: a unit is one file, or all the files that ran work on the
 * same GPU. Each unit has a timeline, and each pass has a *partial* for each unit. Several threads
 * fill partials at once. The partials are then combined into the pass's *total*, one at a time and
 * in the order of the files, so the result does not depend on the number of threads. */
#pragma once

#include "analysis/result/result.h"
#include "timeline/slice.h"

struct job_history;
struct power_log;
struct spool;
struct utilization_log;

/* What a pass may read. The result has the samples' figures, and the parts of finished passes. */
struct pass_context {
    const struct result *result;
    const struct event_names *names; /* of the whole job */
    struct power_log *power;
    const struct utilization_log *utilization;
    struct job_history *history;
    struct spool *scratch; /* for time logs; the analysis checks it for I/O errors at its end */
    const struct step_options *steps;
    /* These are as in struct analysis_options. */
    bool keeps_stacks, keeps_evidence, finds_overlaps;
    const struct work_units *units;
};

/* The unit whose partial is being combined. */
struct unit_view {
    const struct timeline_tables *tables;
    const uint32_t *names; /* for each of the tables' names, its number among the job's */
};

/* Partials and totals start zeroed. A pass that only draws on other parts of the result has just
 * `finish`. */
struct pass {
    size_t partial_size, total_size;
    /* Whether this job needs the pass at all. NULL means always. */
    bool (*is_wanted)(const struct pass_context *context);

    /* Prepares a new partial, if zeroing is not enough. The context outlives the partial. */
    void (*begin)(void *partial, const struct pass_context *context);
    void (*take)(void *partial, const struct slices *slices);
    bool takes_outside; /* `take` also gets the slices of slice_is_outside() */
    /* Gets the stack samples, in their turn, which `take` does not. It may be NULL. */
    void (*take_stack_samples)(void *partial, const struct slices *samples);
    /* Adds a partial to the total, and may take over the partial's memory. It fails only on an I/O
     * error in TMPDIR. */
    bool (*combine)(void *total, void *partial, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error);
    /* Moves the total into the pass's own part of `result`, and adds notes about doubtful
     * figures. */
    void (*finish)(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes);

    /* These release what is left. They are also called if the work is abandoned. */
    void (*free_partial)(void *partial);
    void (*free_total)(void *total);
};

extern const struct pass event_stats_pass, gpu_time_pass, range_work_pass, steps_pass, ranks_pass,
    telemetry_finish_pass, attribution_pass, account_pass, collectives_pass, operators_pass,
    kernel_mix_pass, paging_pass, trends_pass, hangs_pass, wall_energy_pass, per_unit_pass,
    sampled_overlap_pass;
