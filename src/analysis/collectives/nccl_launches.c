#include "analysis/collectives/nccl_launches.h"

enum { GROUPS_KEPT = 4096 }; /* more than a stream's queue holds */

static void merge(struct call_group *group, const struct slice *event, struct collective_call call)
{
    struct collective_call *all = &group->call;

    if (call.operation != all->operation || call.group != all->group)
        *all = (struct collective_call){.operation = COMMUNICATION_UNKNOWN};
    else
        add_saturating(event->flags & EVENT_RECEIVES ? &group->received : &all->bytes, call.bytes);
}

void nccl_launches_add_call(struct nccl_launches *launches, const struct slice *event,
                            struct collective_call call)
{
    ARRAY_EXTEND(launches->threads, event->track);
    struct calling_thread *thread = &launches->threads.at[event->track];

    if (thread->groups.count == (size_t)2 * GROUPS_KEPT) {
        thread->groups.count = GROUPS_KEPT;
        memcpy(thread->groups.at, thread->groups.at + GROUPS_KEPT,
               GROUPS_KEPT * sizeof *thread->groups.at);
    }
    if (thread->groups.count == 0 || thread->has_launched) {
        ARRAY_PUSH(thread->groups, (struct call_group){event->start, call, 0, false});
        thread->groups.at[thread->groups.count - 1].call.bytes = 0;
    }
    thread->has_launched = false;
    merge(&thread->groups.at[thread->groups.count - 1], event, call);
}

void nccl_launches_add_launch(struct nccl_launches *launches, const struct slice *launch)
{
    if (launch->track < launches->threads.count)
        launches->threads.at[launch->track].has_launched = true;
}

struct collective_call nccl_launches_claim(struct nccl_launches *launches,
                                           const struct launch *launch, bool *is_continued)
{
    struct calling_thread *thread =
        launch->track < launches->threads.count ? &launches->threads.at[launch->track] : NULL;
    size_t low = 0, high = thread ? thread->groups.count : 0;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (thread->groups.at[middle].time <= launch->end)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return (struct collective_call){.operation = COMMUNICATION_NONE};
    struct call_group *group = &thread->groups.at[low - 1];
    struct collective_call call = group->call;
    if (call.operation != COMMUNICATION_UNKNOWN)
        call.bytes = MAX(call.bytes, group->received);
    *is_continued = group->has_kernel;
    group->has_kernel = true;
    return call;
}

void nccl_launches_free(struct nccl_launches *launches)
{
    FOR_EACH(thread, launches->threads)
        free(thread->groups.at);
    free(launches->threads.at);
}
