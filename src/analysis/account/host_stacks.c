#include "analysis/account/host_stacks.h"

#include "analysis/stats/sums.h"

enum { KINDS_MAX = 1 << 16 };

static struct host_state latest_or_unplaced(const struct stacked_thread *thread, uint64_t key)
{
    const int64_t *latest = map_find(&thread->latest, key);
    return latest ? (struct host_state){.key = (uint64_t)*latest} : thread->unplaced;
}

struct host_state host_stacks_begin_stretch(struct stacked_thread *thread, struct host_state outer,
                                            uint64_t boundary, int64_t time)
{
    thread->kind = map_mix(map_mix(outer.context + 1, thread->last_call), boundary) | 1;
    thread->start = time;
    thread->sampled.start = 0;
    thread->unplaced = outer;
    thread->unplaced.is_unplaced = true;
    return time < thread->unseen_until ? thread->unplaced
                                       : latest_or_unplaced(thread, thread->kind);
}

/* Lengths are alike if they lie between the same powers of four. */
bool host_stacks_end_stretch(struct stacked_thread *thread, int64_t time, struct host_state *state)
{
    uint64_t kind = thread->kind;
    uint64_t alike =
        map_mix(kind, (uint64_t)__builtin_clzll((uint64_t)(time - thread->start) | 1) / 2 + 1);
    bool was_sampled = thread->sampled.start;

    thread->kind = 0;
    thread->sampled.start = 0;
    if (!kind || !was_sampled) {
        *state = latest_or_unplaced(thread, alike);
        return kind && thread->start >= thread->unseen_until;
    }
    if (thread->latest.count >= KINDS_MAX)
        map_clear(&thread->latest);
    *map_get_or_add(&thread->latest, kind) = (int64_t)thread->sampled.key;
    *map_get_or_add(&thread->latest, alike) = (int64_t)thread->sampled.key;
    return false;
}

int64_t host_stacks_take_sample(struct stacked_thread *thread, struct host_state state,
                                int64_t time)
{
    int64_t last = thread->sampled.start;

    thread->sampled = (struct host_state){time, .key = state.key};
    if (thread->unseen_until > (last ? last : thread->start))
        return thread->unseen_until;
    return last ? time - (time - last) / 2 : thread->kind ? thread->start : time;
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
