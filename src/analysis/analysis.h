/* Analyses a job: reads its facts and samples, runs the passes over its events, and evaluates the
 * rules. The result is the same for any number of threads and any order of the events in a file. */
#pragma once

#include "analysis/job_history.h"
#include "analysis/result/result.h"
#include "model/producer.h"

struct analysis_options {
    size_t threads;    /* 0 is taken as 1 */
    bool is_snapshot;  /* see struct result */
    struct sink *also; /* if not NULL, it is given the facts and samples too */
    struct step_options steps;
    bool keeps_stacks;   /* for the result's stack_profile */
    bool keeps_evidence; /* for its call paths and cause logs, which the report draws */
    bool finds_overlaps; /* in the accounts, which takes another look at every operation */
    struct work_units units;
};

/* Returns NULL if the producer fails, or on an I/O error in TMPDIR. result_free() releases the
 * result. */
struct result *analysis_run(struct producer *producer, const struct analysis_options *options,
                            struct error *error);

/* For a job that has no events and can be read only once, as live readings are: give its facts and
 * samples to the sink, and then call analysis_finish(), which frees the analysis. */
struct analysis *analysis_new(bool is_snapshot);
struct sink *analysis_sink(struct analysis *analysis);
struct result *analysis_finish(struct analysis *analysis);

/* The same, for the last minute of a job whose whole `history` the caller keeps. */
struct result *analysis_finish_live(struct analysis *analysis, struct job_history *history);
