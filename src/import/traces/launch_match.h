/* Finds the process of each GPU operation in a trace that does not state it. PyTorch puts a GPU's
 * number where the pid would be, so only the correlation id ties an operation to its launch, and
 * the processes of a merged trace use the same ids.
 *
 * Each GPU is given to the process that launched most of its correlation ids. Among equals, it goes
 * to one that has no GPU yet, then to the one whose launches most often precede the work, and then
 * to the pid nearest the one stated. The result does not depend on the order of the events. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "model/event.h"

struct launch {
    uint32_t correlation;
    int32_t pid;
    int64_t start;
};

/* A process that may own a GPU. */
struct candidate {
    uint64_t gpu; /* a key made of the device and the pid that the GPU's operations state */
    int32_t pid;
    int64_t matched; /* the GPU's operations whose correlation id this process used */
    int64_t ordered; /* how many of those operations start after this process's launch */
    int64_t choices; /* how many of the GPU's candidates tie for the highest `ordered` */
};

/* It starts zeroed. Add all the launches, then count all the operations, and then assign. */
struct launch_match {
    ARRAY(struct launch) launches;
    bool sorted;
    ARRAY(struct candidate) candidates;
    struct map gpu_numbers;      /* from 1, by `gpu` */
    struct map candidate_places; /* by the GPU's number and a pid */
    struct map owners;           /* a pid, by `gpu` */
    struct map owning_pids;      /* the set of those pids */
};

void launch_match_add_launch(struct launch_match *match, const struct event *call);
void launch_match_count(struct launch_match *match, const struct event *operation);
void launch_match_assign(struct launch_match *match);

/* Returns the process that launched the operation's correlation id last before it. The GPU's owner
 * wins a tie, and takes an id that no process launched. It also wins against the owner of another
 * GPU, since ranks launch the same ids at nearly the same times. -1 if the GPU has no owner. */
int32_t launch_match_pid(const struct launch_match *match, const struct event *operation);

void launch_match_free(struct launch_match *match);
