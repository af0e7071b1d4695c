/* Finds the NCCL calls that a communication kernel was launched for. A thread's calls are launched
 * at once, or together when their group ends, so they are those since its previous launch. */
#pragma once

#include "analysis/collectives/collective_call.h"

struct call_group {
    int64_t time; /* of the first call */
    struct collective_call call;
    int64_t received; /* the bytes of its receives, which `call` leaves out */
    bool has_kernel;
};

struct calling_thread {
    ARRAY(struct call_group) groups; /* the latest, in order */
    bool has_launched;               /* since the last call */
};

/* Zero it. */
struct nccl_launches {
    ARRAY(struct calling_thread) threads; /* by track */
};

void nccl_launches_add_call(struct nccl_launches *launches, const struct slice *event,
                            struct collective_call call);
void nccl_launches_add_launch(struct nccl_launches *launches, const struct slice *launch);

/* The calls' operation is COMMUNICATION_NONE if there are none. If they need several kernels,
 * `*is_continued` is set for all but the first. */
struct collective_call nccl_launches_claim(struct nccl_launches *launches,
                                           const struct launch *launch, bool *is_continued);

void nccl_launches_free(struct nccl_launches *launches);
