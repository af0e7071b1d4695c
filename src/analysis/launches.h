/* Ties GPU work to the ranges that it was launched under. It is given spans in time order. A launch
 * notes its thread's open ranges as a path, and the work that has the same link adds to that path.
 */
#pragma once

#include "analysis/ledger.h"
#include "analysis/order.h"

/* A range within those of `parent`. Path 0 is no range at all. */
struct path {
    uint32_t parent;
    uint32_t row, folded;
    int64_t gpu_time, gpu_count; /* launched directly under it */
};

struct open_span {
    int64_t start, end;
    uint32_t row, folded;
    uint32_t path; /* up to and including this one; 0 until a launch needs it */
};

struct lane {
    int32_t pid;
    int32_t main_thread;
    int32_t device; /* -1 for a thread */
    ARRAY(struct open_span) open;
};

enum { RECENT_LINKS = 1 << 13 };

/* A link's value is its path plus one or, while it has no launch, minus the time of its work. */
struct recent_link {
    uint64_t key;
    int64_t value : 62;
    bool spent : 1; /* its work has come, and it needs keeping no longer */
    bool graph : 1; /* it may have any amount of work */
};

/* Zero it. */
struct launches {
    ARRAY(struct lane) lanes;
    struct map lanes_by_key;
    ARRAY(struct path) paths;
    struct map paths_by_key;
    /* Links count up, so a ring that they index stays in the cache. One that is pushed out before
     * it is spent goes to the first of the maps, which take turns to be emptied. */
    struct recent_link recent[RECENT_LINKS];
    struct map links[2];
    int64_t early; /* GPU work that began before its launch, as when the clocks disagree */
};

uint32_t launches_lane(struct launches *launches, const struct event *event);

/* For GPU work, returns its path. */
uint32_t launches_take(struct launches *launches, const struct span *span);

/* The next spans are another file's, whose pids and links mean something else. */
void launches_forget_processes(struct launches *launches);

/* Adds the GPU time of each path to all the ranges on it. */
void launches_settle(const struct launches *launches, struct ledger *ranges, struct ledger *folded);
void launches_free(struct launches *launches);
