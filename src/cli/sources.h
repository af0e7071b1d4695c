/* One job, from the paths on a command line, on one clock, to be played into a sink. */
#pragma once

#include "base/staging.h"
#include "cli/cli.h"
#include "cli/files.h"
#include "merge/align.h"
#include "merge/claims.h"
#include "merge/excerpt.h"

struct sources_options {
    struct import_options import;
    struct excerpt_options excerpt;
    const char *job; /* which one to take; NULL for a folder's newest */
    int rank;        /* -1 for all */
    bool causal; /* read everything once more, if need be, so that no message seems to arrive early
                  */
};

enum {
    OPTION_COLUMNS = OPTION_OWN,
    OPTION_GPUS,
    OPTION_JOB,
    OPTION_RANK,
    OPTION_FROM,
    OPTION_TO,
    OPTION_AFTER_SOURCES
};

/* clang-format off */
#define SOURCES_OPTIONS \
    {"interval", required_argument, NULL, 'i'}, \
    {"columns", required_argument, NULL, OPTION_COLUMNS}, \
    {"gpus", required_argument, NULL, OPTION_GPUS}, \
    {"job", required_argument, NULL, OPTION_JOB}, \
    {"rank", required_argument, NULL, OPTION_RANK}, \
    {"from", required_argument, NULL, OPTION_FROM}, \
    {"to", required_argument, NULL, OPTION_TO}

#define SOURCES_HELP \
    "      --from, --to SECONDS    only what begins in this span, counted from the start\n" \
    "      --rank N                only this rank\n" \
    "      --job ID                which run or batch job to take (default: a folder's newest)\n" \
    "  -i, --interval SECONDS      between the samples of a log that has no times\n" \
    "      --columns LIST          the fields of nvidia-smi CSV that has no header; '-' skips one\n" \
    "      --gpus N                how many GPUs take turns in a log whose rows name none\n"
/* clang-format on */

/* Returns false if the option is none of those. */
bool sources_take_option(struct sources_options *options, int option);

struct sources {
    struct sources_options options;
    struct job_files files;
    struct align align;
    int64_t largest_shift;
    struct claims claims;
    int64_t rank_start, rank_end; /* of the files of the rank that is asked for */
};

/* A path is a recording, another tool's file, or a folder of them. Close it even if this fails. */
bool sources_open(struct sources *sources, char *const *paths, size_t count,
                  const struct sources_options *options, struct error *error);
/* Begins an output that will be no more readable than any of the files. */
bool sources_stage(const struct sources *sources, struct staging *staging, const char *name,
                   struct error *error);

void sources_close(struct sources *sources);

bool sources_play(struct sources *sources, struct sink *sink, struct error *error);

/* Plays them into a new summary, which it finishes even if it fails, and into `also`, which gets
 * the busy time of GPUs that were only traced as their utilisation. */
bool sources_summarise(struct sources *sources, struct summary *summary, struct sink *also,
                       struct error *error);

/* False if one is a pipe. */
bool sources_can_play_again(const struct sources *sources);
