/* A sink that keeps one rank's events and claims. Other ranks' files are still read, since one of
 * them may have sampled this rank's GPU, or shared it. */
#pragma once

#include "model/sink.h"

struct one_rank {
    struct sink sink;
    struct sink *out;
    int rank;
    int64_t from, to; /* the rank's own time, to which the others' samples are cut */
    int usual_rank;   /* of the present file */
    bool aside;
    bool found;
    ARRAY(struct event) events;
};

/* Returns the sink for the next file, which is `out` if the rank is -1. Zero it first, and set its
 * time. */
struct sink *one_rank_next(struct one_rank *filter, int rank, struct sink *out);
void one_rank_free(struct one_rank *filter);
