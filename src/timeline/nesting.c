#include "timeline/nesting.h"

#include "base/clock.h"

enum { OPEN_MAX = 1024 };

#define NO_CHAIN UINT32_MAX

/* The moment at which a call is said to launch. It lies well inside the call, because ranges may be
 * timed by a clock that is 0.1 us off the call's own. */
static int64_t launch_moment(const struct slice *call)
{
    return call->start + MIN((call->end - call->start) / 2, MICROSECOND);
}

static void drop_ended(struct nesting_thread *thread, int64_t now)
{
    size_t kept = 0;

    FOR_EACH(open, thread->open) {
        if (open->end > now)
            thread->open.at[kept++] = *open;
    }
    thread->open.count = kept;
}

static void add_child(struct open_slice *parent, const struct slice *child,
                      struct relations *relations)
{
    int64_t until = MIN(child->end, parent->end);

    relations->parent = parent->name;
    if (child->flags & EVENT_OPENS)
        return; /* Its time counts when it closes. */
    relations->time_in_parent = MAX(until - MAX(child->start, parent->covered_until), 0);
    parent->covered_until = MAX(parent->covered_until, until);
}

/* Returns false if the thread has too many open slices to keep this one. */
static bool begin_slice(struct nesting_thread *thread, const struct slice *slice,
                        uint32_t operator_call, struct relations *relations)
{
    while (thread->open.count > 0 && thread->open.at[thread->open.count - 1].end <= slice->start)
        thread->open.count--;
    if (thread->open.count > 0)
        add_child(&thread->open.at[thread->open.count - 1], slice, relations);
    if (thread->open.count == OPEN_MAX)
        drop_ended(thread, slice->start);
    if (thread->open.count == OPEN_MAX)
        return false;
    ARRAY_PUSH(thread->open, (struct open_slice){slice->start, slice->end, slice->start,
                                                 slice->name, slice->arguments, slice->stack,
                                                 slice->role, NO_CHAIN, 0, operator_call});
    return true;
}

static void close_range(struct nesting_thread *thread, const struct slice *range,
                        struct relations *relations)
{
    for (size_t at = thread->open.count; at-- > 0;) {
        struct open_slice *open = &thread->open.at[at];
        if (open->start != range->start || open->name != range->name || open->end != TIME_MAX)
            continue;
        open->end = range->end;
        if (at > 0)
            add_child(open - 1, range, relations);
        return;
    }
}

const struct slice *nesting_add(struct nesting *nesting, struct timeline_tables *tables,
                                const struct slice *slice, struct relations *relations)
{
    ARRAY_EXTEND(nesting->threads, slice->track);
    struct nesting_thread *thread = &nesting->threads.at[slice->track];
    const struct slice *last = &thread->last_launch;
    uint32_t operator_call =
        tables->names.list.at[slice->name].is_operator ? ++nesting->operator_calls : 0;

    if (slice->flags & EVENT_CLOSES)
        close_range(thread, slice, relations);
    else if (!begin_slice(thread, slice, operator_call, relations) && slice->role == ROLE_RANGE)
        tables->ranges.overflowed = true;
    if (slice->correlation && tables->names.list.at[slice->name].launches) {
        thread->last_launch = *slice;
        thread->is_served = false;
        return last;
    }
    int64_t now = slice->flags & EVENT_CLOSES ? slice->end : slice->start;
    return slice->role == ROLE_RANGE && last->correlation && now <= launch_moment(last) ? last
                                                                                        : NULL;
}

/* A main thread may wait for too short a time to be sampled, but it waits in the same place
 * whenever it has launched from the same place. */
void nesting_add_sample(struct nesting *nesting, const struct timeline_tables *tables,
                        const struct slice *sample)
{
    ARRAY_EXTEND(nesting->threads, sample->track);
    const struct nesting_thread *thread = &nesting->threads.at[sample->track];

    if (thread->is_served && sample->stack &&
        tables->names.list.at[sample->name].thread_state == THREAD_LOCK)
        *map_get_or_add(&nesting->waits, thread->last_launch.stack) = sample->stack;
}

/* Adds to the chain the thread's ranges that began by `began_by` and are open at `moment`. */
static uint32_t add_ranges(struct nesting_thread *thread, struct range_tree *tree, uint32_t chain,
                           int64_t began_by, int64_t moment)
{
    FOR_EACH(open, thread->open) {
        if (open->role != ROLE_RANGE || open->end <= moment || open->start > began_by)
            continue;
        if (open->outer_chain != chain)
            open->chain = range_tree_child(tree, open->outer_chain = chain, open->name);
        chain = open->chain;
    }
    return chain;
}

/* 0 once the table is full. */
static uint32_t add_frame(struct nesting *nesting, struct stack_table *stacks, uint32_t caller,
                          uint32_t call)
{
    uint64_t key = (uint64_t)caller << 32 | call;
    const int64_t *known = map_find(&nesting->stacks, key);

    if (known || stacks_size(stacks) > TIMELINE_TABLE_BYTES_MAX)
        return known ? (uint32_t)*known : 0;
    struct stack_frame frame = stacks_get(stacks, call);
    frame.caller = caller;
    return (uint32_t)(*map_get_or_add(&nesting->stacks, key) = stacks_add(stacks, frame));
}

/* A Python call's stack is its one frame. Those that are open make the thread's whole stack. */
static uint32_t find_stack(struct nesting *nesting, struct nesting_thread *thread,
                           struct stack_table *stacks, int64_t moment)
{
    uint32_t chain = 0;

    FOR_EACH(open, thread->open) {
        if (open->role != ROLE_FRAME || open->end <= moment || !open->stack)
            continue;
        if (open->outer_chain != chain)
            open->chain = add_frame(nesting, stacks, open->outer_chain = chain, open->stack);
        chain = open->chain;
        if (!chain)
            break;
    }
    return chain;
}

static const struct open_slice *outermost_range(const struct nesting_thread *thread, int64_t moment)
{
    FOR_EACH(open, thread->open) {
        if (open->role == ROLE_RANGE && open->end > moment)
            return open;
    }
    return NULL;
}

static const struct open_slice *innermost_operator(const struct nesting_thread *thread,
                                                   int64_t moment)
{
    for (size_t at = thread->open.count; at-- > 0;) {
        if (thread->open.at[at].operator_call && thread->open.at[at].end > moment)
            return &thread->open.at[at];
    }
    return NULL;
}

/* A thread may work on the main thread's behalf: PyTorch runs a backward pass on a thread of its
 * own, while the step's ranges and frames are open on the main one. A thread with no range of its
 * own is taken to do so. So is one inside a range, such as NCCL's, if the main thread has launched
 * nothing since that range began. */
static void inherit_from_main(struct nesting *nesting, const struct nesting_thread *thread,
                              struct nesting_thread *main_thread, struct timeline_tables *tables,
                              int64_t moment, struct launch *launch)
{
    const struct open_slice *outermost = outermost_range(thread, moment);
    int64_t since = outermost ? outermost->start : moment;

    if (outermost && main_thread->last_launch.correlation &&
        main_thread->last_launch.start >= since)
        return;
    launch->ranges = add_ranges(main_thread, &tables->ranges, NO_RANGES, since, moment);
    if (launch->stack)
        return;
    const int64_t *waiting = map_find(&nesting->waits, main_thread->last_launch.stack);
    launch->stack =
        waiting ? (uint32_t)*waiting : find_stack(nesting, main_thread, &tables->stacks, moment);
    main_thread->is_served = true;
}

struct launch nesting_describe_launch(struct nesting *nesting, struct timeline_tables *tables,
                                      const struct slice *call)
{
    struct nesting_thread *thread = &nesting->threads.at[call->track];
    uint32_t main_track =
        tables->tracks.processes.at[tables->tracks.list.at[call->track].process].main_thread;
    int64_t moment = launch_moment(call);
    const struct open_slice *innermost = innermost_operator(thread, moment);
    struct launch launch = {
        .start = call->start,
        .end = call->end,
        .track = call->track,
        .operator_name = innermost ? tables->names.list.at[innermost->name].folded : NO_NAME,
        .operator_call = innermost ? innermost->operator_call : 0,
        .arguments = innermost ? innermost->arguments : 0,
        .stack = call->stack ? call->stack : find_stack(nesting, thread, &tables->stacks, moment),
    };

    if (main_track != call->track && main_track < nesting->threads.count)
        inherit_from_main(nesting, thread, &nesting->threads.at[main_track], tables, moment,
                          &launch);
    launch.ranges = add_ranges(thread, &tables->ranges, launch.ranges, moment, moment);
    return launch;
}

void nesting_free(struct nesting *nesting)
{
    FOR_EACH(thread, nesting->threads)
        free(thread->open.at);
    free(nesting->threads.at);
    map_free(&nesting->stacks);
    map_free(&nesting->waits);
}
