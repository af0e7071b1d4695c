#include "analysis/account/host_stacks.h"

#include "analysis/stats/sums.h"

enum { KINDS_MAX = 1 << 16 };

struct host_state host_stacks_begin_stretch(struct stacked_thread *thread, struct host_state outer,
                                            uint64_t boundary, int64_t time)
{
    thread->kind = map_mix(map_mix(outer.context + 1, thread->last_call), boundary);
    thread->start = time;
    thread->last_sample = 0;
    const int64_t *latest = map_find(&thread->latest, thread->kind);
    outer.is_unplaced = true;
    return latest ? (struct host_state){.key = (uint64_t)*latest} : outer;
}

int64_t host_stacks_take_sample(struct stacked_thread *thread, struct host_state state,
                                int64_t time)
{
    int64_t from = thread->last_sample ? time - (time - thread->last_sample) / 2
                   : thread->kind      ? thread->start
                                       : time;

    if (thread->latest.count == KINDS_MAX)
        map_clear(&thread->latest);
    *map_get_or_add(&thread->latest, thread->kind) = (int64_t)state.key;
    thread->last_sample = time;
    return from;
}

void host_stacks_count(struct stacked_thread *thread, const struct host_state *state, int64_t time)
{
    if (thread->last_call && state->cause != CAUSE_PEER_WAIT)
        add_saturating(state->is_unplaced ? &thread->unplaced_time
                                          : map_get_or_add(&thread->work_times, state->context),
                       time);
}

static uint32_t between(struct range_tree *contexts, uint32_t outer, uint32_t before,
                        uint32_t after)
{
    uint32_t first = range_tree_child(contexts, outer, CONTEXT_AFTER | before);

    /* A full tree adds no node. */
    return first == outer ? outer : range_tree_child(contexts, first, CONTEXT_BEFORE | after);
}

void host_stacks_take_call(struct host_thread *thread, struct range_tree *contexts,
                           const struct slice *call)
{
    struct stacked_thread *stacked = thread->stacked;
    struct host_state *states = thread->history.at;

    for (size_t at = thread->history.count;
         stacked->last_call && at-- > 0 && states[at].start >= stacked->last_call_end;) {
        if (!states[at].is_unplaced)
            continue;
        states[at].context = between(contexts, states[at].context, stacked->last_call, call->stack);
        states[at].is_unplaced = false;
        states[at].is_open = true;
    }
    if (stacked->unplaced_time > 0)
        add_saturating(
            map_get_or_add(&stacked->work_times,
                           between(contexts, NO_RANGES, stacked->last_call, call->stack)),
            stacked->unplaced_time);
    stacked->unplaced_time = 0;
    stacked->last_call = call->stack;
    stacked->last_call_end = MAX(stacked->last_call_end, call->end);
}

void host_stacks_free(struct stacked_thread *thread)
{
    if (!thread)
        return;
    map_free(&thread->latest);
    map_free(&thread->work_times);
    free(thread);
}
