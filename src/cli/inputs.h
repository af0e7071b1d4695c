/* The options that choose what to read, and the wiring from a source to the analysis. */
#pragma once

#include "analysis/result/result.h"
#include "cli/cli.h"
#include "source/source.h"

struct input_options {
    struct source_options source;
    struct selection selection;
    bool has_to;
    /* If the files' clocks were shifted, analyse the job once beforehand, and delay ranks so that
     * no MPI message seems to arrive before it is sent. */
    bool causal;
    bool keeps_stacks, keeps_evidence, finds_overlaps; /* as in struct analysis_options */
    const char *step_span;                             /* as --steps gives it */
    struct step_options steps;
    struct work_units units;
    char selection_text[512]; /* the options that choose a part of the job, spelt in one way */
    struct step_selection selected_steps; /* with --steps, the caller frees it */
};

/* clang-format off */
#define THREADS_OPTION(inputs) \
    {"-j N", "threads (default: the usable cores, up to 16)", \
     .count = &(inputs).source.threads, .least = 1}

#define STEP_OPTION(inputs) \
    {"--step NAME", "the range that marks a step (default: found by itself)", \
     .text = &(inputs).steps.range}

#define STEP_OPTIONS(inputs) \
    STEP_OPTION(inputs), \
    {"--steps A:B", "only these steps, counted from 1; either end may be left out", \
     .text = &(inputs).step_span}, \
    {"--range NAME", "only while a range of this name is open", \
     .text = &(inputs).selection.range}

#define INPUT_OPTIONS(inputs) \
    {"--from SECONDS", "only from this time on, counted from the start", \
     .duration = &(inputs).selection.from}, \
    {"--to SECONDS", "only what begins before this time", \
     .duration = &(inputs).selection.to, .flag = &(inputs).has_to}, \
    {"--rank N", "only this rank", .integer = &(inputs).selection.rank}, \
    {"--job ID", "which run or batch job to take (default: a folder's newest)", \
     .text = &(inputs).source.job}, \
    {"-i, --interval SECONDS", "between the samples of a log that has no times", \
     .interval = &(inputs).source.import.interval}, \
    {"--columns LIST", "a CSV log's fields, if no header names them; '-' skips one", \
     .text = &(inputs).source.import.columns}, \
    {"--gpus N", "how many GPUs take turns in a log whose rows name none", \
     .count = &(inputs).source.import.gpus, .least = 1}
/* clang-format on */

struct input_options inputs_defaults(void);

/* Reads --steps, and sets `selection_text`. Exits with a usage error if that fails, or the options
 * contradict each other. */
void inputs_check(struct input_options *options);

/* Where a path names a file of nsys or nvprof that does not exist, and `profile` made a recording
 * in its place, replaces it by the recording's path and says so. Returns `paths`. */
char **inputs_find_recordings(char **paths);

/* The options for opening a source, which then shows its progress on a terminal. */
struct source_options inputs_show_progress(const struct input_options *options);

/* With --steps, this analyses the job to find them, and turns the options into a selection of their
 * time. */
bool inputs_select(struct source *source, struct input_options *options, struct error *error);

/* Opens the job and selects from it, as those do. NULL on failure. */
struct source *inputs_open(char *const *paths, size_t count, struct input_options *options,
                           struct error *error);

/* Returns NULL on failure. Unless `also` is NULL, the job is replayed into that sink too. There, a
 * traced GPU with no utilization readings gets some that are made from its busy time. */
struct result *inputs_analyze(struct source *source, const struct input_options *options,
                              struct sink *also, struct error *error);
