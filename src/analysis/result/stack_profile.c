#include "analysis/result/stack_profile.h"

#include "analysis/stats/sums.h"

void stack_profile_add(struct stack_profile *profile, const struct stack_table *stacks,
                       struct stack_time more)
{
    if (!more.stack || more.time == 0)
        return;
    uint32_t stack = stacks_copy(&profile->stacks, stacks, more.stack);
    int64_t *count = map_get_or_add(&profile->by_key, map_key((int32_t)more.state, (int32_t)stack));
    if (*count == 0) {
        ARRAY_PUSH(profile->times, (struct stack_time){stack, more.state, 0});
        *count = (int64_t)profile->times.count;
    }
    add_saturating(&profile->times.at[*count - 1].time, more.time);
}

void stack_profile_free(struct stack_profile *profile)
{
    stacks_free(&profile->stacks);
    free(profile->times.at);
    map_free(&profile->by_key);
}
