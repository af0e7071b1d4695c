/* Which of a batch job's runs were given each GPU, or used it. A run's files hold samples of all
 * their host's GPUs, but one that only another run claimed may meanwhile be anyone's. So the files
 * are read twice: to gather the claims, and then through a filter that hides those GPUs. */
#pragma once

#include "base/map.h"
#include "base/names.h"
#include "model/sink.h"

struct claimed_device {
    uint32_t gpu; /* its place in `gpus` */
    int parent;
    bool is_gpu, hidden;
};

/* Zero it. */
struct claims {
    struct sink sink;
    struct sink *out;
    struct names gpus;  /* their identities */
    struct map claimed; /* the set of (run, GPU), and of (any run, GPU) */
    int run;
    ARRAY(struct claimed_device) devices; /* of the present file, by id */
};

/* Each returns the sink for the next file, which is valid until the next call. */
struct sink *claims_gather(struct claims *claims, int run);
struct sink *claims_filter(struct claims *claims, int run, struct sink *out);

void claims_free(struct claims *claims);
