/* The options that choose what to read, and the wiring from a source to the analysis. */
#pragma once

#include "cli/cli.h"
#include "source/source.h"

struct input_options {
    struct source_options source;
    struct selection selection;
    /* Read everything once more, if need be, so that no message seems to arrive before it is sent.
     */
    bool causal;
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

#define THREADS_HELP \
    "  -j N                        threads; by default the usable cores, up to 16\n"
/* clang-format on */

struct input_options inputs_defaults(void);

/* Returns false if the option is none of those above. */
bool inputs_take_option(struct input_options *options, int option);

/* Opens the job and selects from it, showing progress on a terminal. NULL on failure. */
struct source *inputs_open(char *const *paths, size_t count, const struct input_options *options,
                           struct error *error);

/* Replays the source into a new summary, which it finishes even if it fails, and into `also`. That
 * also gets the busy time of GPUs that were only traced, as their utilisation. */
bool inputs_summarise(struct source *source, const struct input_options *options,
                      struct summary *summary, struct sink *also, struct error *error);
