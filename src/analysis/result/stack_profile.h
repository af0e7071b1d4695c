/* The part of the result that keeps whole stacks, for flame graphs. It is empty unless the analysis
 * was asked for it. */
#pragma once

#include "model/stacks.h"
#include "model/thread_state.h"

struct stack_time {
    uint32_t stack;
    enum thread_state
        state; /* of the samples; THREAD_UNSAMPLED for the GPU work that it launched */
    int64_t time;
};

struct stack_profile {
    struct stack_table stacks;
    ARRAY(struct stack_time) times; /* in no order */
    struct map by_key;
};

/* Adds to the time of a stack of another table, unless that or the time is 0. */
void stack_profile_add(struct stack_profile *profile, const struct stack_table *stacks,
                       struct stack_time more);

void stack_profile_free(struct stack_profile *profile);
