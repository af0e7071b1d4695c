/* A sink that keeps one rank of one file: its events, its processes and the GPUs that it was given.
 *
 * The other ranks' files are still read, since one of them may have sampled this rank's GPU, or
 * shared it. Their use of a GPU is passed on as a process whose owner is OWNER_PEER. */
#pragma once

#include "base/names.h"
#include "source/filter.h"
#include "source/job_file.h"

struct chosen_rank {
    int rank;           /* -1 for all */
    int64_t from, to;   /* when it ran; the other ranks' samples are clipped to this span */
    struct names hosts; /* where it ran; empty if that is not known */
};

/* Looks for the rank in surveyed files, and fails if they do not have it. */
bool chosen_rank_find(struct chosen_rank *chosen, int rank, const struct job_files *files,
                      struct error *error);
void chosen_rank_free(struct chosen_rank *chosen);

/* Whether the part is wholly another rank's. */
bool chosen_rank_excludes(const struct chosen_rank *chosen, const struct file_part *part);

enum rank_need {
    NEEDS_NO_EVENTS,
    NEEDS_OWN_EVENTS, /* they are the chosen rank's; only the selected span is needed */
    NEEDS_ALL_EVENTS, /* to learn which GPUs the other ranks used, at any time */
};

/* Which of a part's events the filter has to see. */
enum rank_need chosen_rank_needs(const struct chosen_rank *chosen, const struct file_part *part);

struct rank_filter {
    struct filter filter;
    const struct chosen_rank *chosen;
    int job_rank; /* of the present part, or -1 */
};

/* Returns the sink to use, which is `out` if all ranks are chosen. */
struct sink *rank_filter_init(struct rank_filter *filter, const struct chosen_rank *chosen,
                              struct sink *out);
