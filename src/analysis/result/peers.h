/* What the result says of how the ranks hold each other up, in MPI or in the GPUs' collectives. */
#pragma once

#include "analysis/result/result.h"

/* POP's efficiencies, from 0 to 1. Useful time is the time outside communication. */
struct efficiency {
    double load_balance;  /* the mean useful time over the longest */
    double communication; /* the longest useful time over the whole */
    double parallel;      /* their product */
};

/* They are NaN unless two or more ranks or GPUs communicate, and all were traced. */
struct efficiency peers_efficiency(const struct result *result);

/* The rank that the others wait for most. */
struct awaited_rank {
    int rank;     /* -1 if no wait is known */
    double share; /* of all the waiting, from 0 to 1 */
    bool in_mpi;
};

struct awaited_rank peers_most_awaited(const struct result *result);

/* The account of the GPU on which the rank ran most of its work; or NULL. */
const struct gpu_account *peers_account_of(const struct result *result, int rank);

/* Appends what the rank does for longer than the others, as far as the GPUs' accounts show, such as
 * "waiting for input, in load (data.py:12)". False if they do not. */
bool peers_describe_excess(const struct result *result, int rank, struct buffer *out);
