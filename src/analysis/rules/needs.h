/* The kinds of evidence that a rule can need, and the ways in which an input can lack them. */
#pragma once

#include "analysis/result/findings.h"

struct result;

enum need {
    NEED_SAMPLES = 1 << 0,     /* readings of the job's GPUs, from sensors that kept working */
    NEED_CLOCKS = 1 << 1,      /* among those readings, a clock or the throttle reasons */
    NEED_MEMORY = 1 << 2,      /* among those readings, the memory in use */
    NEED_UTILIZATION = 1 << 3, /* how busy the job kept each of its GPUs, sampled or traced */
    NEED_PROCESSES = 1 << 4,   /* the job's processes on each GPU */
    NEED_TRACE = 1 << 5,       /* all the kernels and copies */
    NEED_RANKS = 1 << 6,       /* the events of all the job's ranks, and at least two ranks */
    NEED_STACKS = 1 << 7,      /* samples of the job's threads */
    NEED_PROGRESS = 1 << 8,    /* whether a GPU that has stopped working will go on */
    NEED_PEERS = 1 << 9,       /* what the ranks that others still wait for are doing */
};

/* One way in which an input falls short. */
struct missing_evidence {
    bool (*applies)(const struct result *result);
    unsigned needs; /* the enum need bits that it leaves unmet */
    enum shortfall shortfall;
    bool skips_rule;      /* if false, the rule runs, since what it does find is real */
    const char *unjudged; /* as in struct rule_outcome */
};

/* The lacks of one result, the gravest first. free(list.at) releases them. */
struct lacks {
    ARRAY(const struct missing_evidence *) list;
    const char *out_of_reach; /* as in struct findings */
};

struct lacks needs_find_lacks(const struct result *result);

/* Whether a GPU's sampled utilization says anything about the job. It does not if only other jobs
 * were seen on the GPU, or if its energy counter shows work that fell between the samples. */
bool needs_trust_utilization(const struct device_result *gpu);
