/* Pairs the starts and ends of one process's NVTX ranges, and emits them as events. */
#pragma once

#include "probe/core/layout.h"
#include "record/probe_output.h"

struct open_range {
    int64_t start;
    struct probe_name *name; /* NULL if the range is not wanted */
    int thread;
    uint16_t domain;
    bool announced;
    struct probe_payload payload;
};

/* A thread's pushed ranges. Each domain nests by itself. Zero it. */
struct range_stack {
    ARRAY(struct open_range) open;
    unsigned too_deep[PROBE_DOMAINS];
    bool gapped;
};

/* These hold the range's name for as long as they need it. */
void range_stack_push(struct range_stack *stack, struct probe_output *output,
                      struct open_range range);
void range_stack_pop(struct range_stack *stack, struct probe_output *output, unsigned domain,
                     int64_t time);

/* After records were dropped. Which pops those had is not known, so no later one can be paired with
 * the ranges that are open. */
void range_stack_forget(struct range_stack *stack);

/* Emits an EVENT_OPENS event for each open range that has not had one. */
void range_stack_announce(struct range_stack *stack, struct probe_output *output);

/* Ends the open ranges as unfinished, and frees the stack. */
void range_stack_close(struct range_stack *stack, struct probe_output *output, int64_t time);

/* One end of a start/end range. Threads are read in turn, so the end may be read first. */
struct range_endpoint {
    uint64_t id;
    bool is_end;
    struct open_range range;
};

/* Those whose other ends have not come. Zero it. The functions are like those above. */
struct range_endpoints {
    ARRAY(struct range_endpoint) unmatched;
    struct map by_id;
};

void range_endpoints_add(struct range_endpoints *endpoints, struct probe_output *output,
                         struct range_endpoint endpoint);
void range_endpoints_announce(struct range_endpoints *endpoints, struct probe_output *output);
void range_endpoints_close(struct range_endpoints *endpoints, struct probe_output *output,
                           int64_t time);
