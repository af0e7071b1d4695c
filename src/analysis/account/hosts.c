#include "analysis/account/hosts.h"

#include <string.h>

#include "analysis/account/host_stacks.h"

enum { OPEN_MAX = 1024, HISTORY_MAX = 8192, RECENT_STATES = 1024 };

struct hosts hosts_new(void)
{
    struct hosts hosts = {.contexts = range_tree_new()};

    range_tree_child(&hosts.contexts, NO_RANGES, NO_NAME - 1); /* CONTEXT_STARTING */
    return hosts;
}

void hosts_free(struct hosts *hosts)
{
    FOR_EACH(thread, hosts->threads) {
        free(thread->open.at);
        free(thread->history.at);
        host_stacks_free(thread->stacked);
    }
    free(hosts->threads.at);
    free(hosts->frames.at);
    free(hosts->reads_input.at);
    range_tree_free(&hosts->contexts);
}

static inline struct host_thread *find_thread(struct hosts *hosts, uint32_t track)
{
    ARRAY_EXTEND(hosts->threads, track);
    struct host_thread *thread = &hosts->threads.at[track];

    if (thread->history.count == 0) {
        ARRAY_PUSH(thread->history, (struct host_state){0});
        thread->trim_at = HISTORY_MAX;
    }
    return thread;
}

static struct host_state *last_state(const struct host_thread *thread)
{
    return &thread->history.at[thread->history.count - 1];
}

static void add_time(struct host_times *times, const struct host_state *state, int64_t until)
{
    int64_t time = MAX(until - state->start, 0);

    if (state->cause == CAUSE_NONE && !state->issues_collective)
        return;
    times->input += state->cause == CAUSE_INPUT ? time : 0;
    times->allocation += state->cause == CAUSE_ALLOCATION ? time : 0;
    times->peers += state->cause == CAUSE_PEER_WAIT ? time : 0;
    times->collectives += state->issues_collective ? time : 0;
}

static inline void change_state(struct host_thread *thread, struct host_state state, int64_t time)
{
    struct host_state *last = last_state(thread);

    if (state.key == last->key)
        return;
    state.start = MAX(time, last->start);
    add_time(&thread->times, last, state.start);
    if (thread->stacked)
        host_stacks_count(thread->stacked, last, state.start - last->start);
    if (state.start == last->start)
        *last = state;
    else
        ARRAY_PUSH(thread->history, state);
}

static inline struct host_state innermost_state(const struct host_thread *thread)
{
    return thread->open.count ? thread->open.at[thread->open.count - 1].state
                              : (struct host_state){0};
}

static inline bool is_in_call(const struct host_thread *thread)
{
    return thread->open.count && thread->open.at[thread->open.count - 1].role == ROLE_CALL;
}

/* A slice with this name has just begun or ended. */
static inline void cross_boundary(struct host_thread *thread, uint32_t name, bool ends,
                                  int64_t time)
{
    struct host_state state = innermost_state(thread), settled;

    if (thread->stacked && host_stacks_end_stretch(thread->stacked, time, &settled))
        change_state(thread, settled, thread->stacked->start);
    if (thread->stacked && !is_in_call(thread))
        state = host_stacks_begin_stretch(thread->stacked, state, (uint64_t)name << 1 | ends, time);
    change_state(thread, state, time);
}

static inline void advance(struct host_thread *thread, int64_t now)
{
    while (thread->open.count > 0 && thread->open.at[thread->open.count - 1].end <= now) {
        const struct host_slice *ended = &thread->open.at[--thread->open.count];
        cross_boundary(thread, ended->name, true, ended->end);
    }
}

static void close_range(struct host_thread *thread, const struct slice *range)
{
    for (size_t at = thread->open.count; at-- > 0;) {
        struct host_slice *open = &thread->open.at[at];
        if (open->end == TIME_MAX && open->start == range->start && open->name == range->name) {
            open->end = range->end;
            return;
        }
    }
}

/* Of an activity's own cause and that of what encloses it, the first in this list applies. */
static enum cause cause_within(enum cause outer, enum activity activity)
{
    if (outer == CAUSE_PEER_WAIT || activity == ACTIVITY_MPI)
        return CAUSE_PEER_WAIT;
    if (outer == CAUSE_INPUT || activity == ACTIVITY_INPUT)
        return CAUSE_INPUT;
    return activity == ACTIVITY_ALLOCATION ? CAUSE_ALLOCATION : outer;
}

/* PyTorch runs a backward pass's operators and calls on a thread of its own, on behalf of the
 * ranges and the line that are open on the main one. */
static uint32_t outer_context(struct hosts *hosts, const struct slices *slices,
                              const struct slice *slice)
{
    uint32_t process = slices_track(slices, slice)->process;
    uint32_t main_thread = slices->tables->tracks.processes.at[process].main_thread;

    if (main_thread >= hosts->threads.count)
        return NO_RANGES;
    bool lacks_stack = slice->role == ROLE_CALL && !slice->stack && slice->track != main_thread &&
                       hosts->threads.at[main_thread].stacked;
    if (slice->role != ROLE_OPERATOR && !lacks_stack)
        return NO_RANGES;
    struct host_thread *thread = find_thread(hosts, main_thread);
    advance(thread, slice->start);
    return last_state(thread)->context;
}

/* The innermost open slice that covers most of this one, or NULL. Ranges need not nest, and PyTorch
 * makes the frames that were open when it began seem to start inside its own. */
static const struct host_slice *find_parent(const struct host_thread *thread,
                                            const struct slice *slice)
{
    int64_t length = slice->flags & EVENT_OPENS ? 0 : slice->end - slice->start;

    for (size_t at = thread->open.count; at-- > 0;) {
        if (thread->open.at[at].end - slice->start >= length / 2)
            return &thread->open.at[at];
    }
    return NULL;
}

/* A caller's stack has a lower number than its callees'. */
static bool reads_input(struct hosts *hosts, const struct stack_table *stacks, uint32_t stack)
{
    ARRAY_EXTEND(hosts->reads_input, 0);
    while (hosts->reads_input.count <= stack) {
        struct stack_frame frame = stacks_get(stacks, (uint32_t)hosts->reads_input.count);
        bool reads = hosts->reads_input.at[frame.caller] || activity_frame_reads_input(&frame);
        ARRAY_PUSH(hosts->reads_input, reads);
    }
    return hosts->reads_input.at[stack];
}

static void enter_stack(struct hosts *hosts, const struct slices *slices, uint32_t stack,
                        struct host_state *state)
{
    state->context = range_tree_child(&hosts->contexts, state->context, CONTEXT_STACK | stack);
    if (reads_input(hosts, &slices->tables->stacks, stack))
        state->cause = (uint8_t)cause_within(state->cause, ACTIVITY_INPUT);
    state->is_open = true;
}

static struct stacked_thread *with_stacks(struct host_thread *thread)
{
    return thread->stacked ? thread->stacked
                           : (thread->stacked = memory_new(sizeof *thread->stacked));
}

/* A sample that lacks its stack still shows the state. If it lacks that only by chance, the
 * thread's other samples show more. */
void hosts_add_sample(struct hosts *hosts, const struct slices *slices, const struct slice *sample)
{
    struct host_thread *thread = find_thread(hosts, sample->track);
    struct stacked_thread *stacked = with_stacks(thread);
    enum thread_state doing = slices_name(slices, sample)->thread_state;
    bool is_unseen = sample->flags & EVENT_UNSEEN;

    advance(thread, sample->start);
    stacked->samples_running |= sample->stack && !thread_state_is_blocked(doing);
    stacked->unseen_until = is_unseen ? sample->end : stacked->unseen_until;
    if (is_in_call(thread) ||
        (!sample->stack && stacked->samples_running && doing != THREAD_IN_KERNEL && !is_unseen))
        return;
    struct host_state state = innermost_state(thread);
    if (sample->stack)
        enter_stack(hosts, slices, sample->stack, &state);
    if (doing == THREAD_READING)
        state.cause = (uint8_t)cause_within(state.cause, ACTIVITY_INPUT);
    state.context = range_tree_child(&hosts->contexts, state.context, CONTEXT_STATE | doing);
    state.is_unplaced = !sample->stack;
    change_state(thread, state,
                 is_unseen ? sample->start
                           : host_stacks_take_sample(stacked, state, sample->start));
}

uint32_t hosts_add(struct hosts *hosts, const struct slices *slices, const struct slice *slice)
{
    struct host_thread *thread = find_thread(hosts, slice->track);
    const struct event_name *name = slices_name(slices, slice);

    if (slice->flags & EVENT_CLOSES) {
        close_range(thread, slice);
        return NO_RANGES;
    }
    advance(thread, slice->start);
    if (thread->open.count == OPEN_MAX)
        return last_state(thread)->context;
    const struct host_slice *parent = find_parent(thread, slice);
    struct host_state state =
        parent ? parent->state
               : (struct host_state){.context = outer_context(hosts, slices, slice)};
    bool is_inner_operator =
        slice->role == ROLE_OPERATOR && parent && parent->role == ROLE_OPERATOR;
    bool has_stack = slice->role == ROLE_CALL && slice->stack && !is_in_call(thread);
    if (has_stack) {
        with_stacks(thread);
        enter_stack(hosts, slices, slice->stack, &state);
    }
    if (!activity_is_step(name->activity) && !is_inner_operator)
        state.context = range_tree_child(&hosts->contexts, state.context, name->folded);
    state.cause = (uint8_t)cause_within(state.cause, name->activity);
    state.issues_collective |= name->activity == ACTIVITY_COLLECTIVE;
    state.is_open = true;
    if (slice->role == ROLE_FRAME) {
        ARRAY_EXTEND(hosts->frames, slice->name);
        hosts->frames.at[slice->name] = slice->stack;
    }
    ARRAY_PUSH(thread->open,
               (struct host_slice){slice->start, slice->end, slice->name, slice->role, state});
    cross_boundary(thread, name->folded, false, slice->start);
    if (has_stack)
        host_stacks_take_call(thread, &hosts->contexts, slice);
    return state.context;
}

struct host_times hosts_times(struct hosts *hosts, uint32_t track, int64_t now, int64_t until)
{
    struct host_thread *thread = find_thread(hosts, track);

    advance(thread, now);
    struct host_times times = thread->times;
    add_time(&times, last_state(thread), until);
    return times;
}

/* The index of the state at this time. Most searches are for a recent one. */
static size_t find_state(const struct host_thread *thread, int64_t time)
{
    size_t low = thread->history.count - 1, high = thread->history.count;

    for (size_t stride = 1; low > 0 && thread->history.at[low].start > time; stride *= 2) {
        high = low;
        low -= MIN(stride, low);
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(thread->history.at[middle].start <= time ? &low : &high) = middle;
    }
    return low;
}

/* Returns the state at `at` in the history, and lowers `until` to its end. */
static const struct host_state *take_state(const struct host_thread *thread, size_t at,
                                           int64_t *until)
{
    if (at + 1 < thread->history.count)
        *until = MIN(*until, thread->history.at[at + 1].start);
    return &thread->history.at[at];
}

static void visit_all(struct host_thread *thread, struct interval span, host_visitor *visit,
                      void *context)
{
    advance(thread, span.end);
    for (size_t at = find_state(thread, span.start); span.start < span.end; at++) {
        int64_t until = span.end;
        const struct host_state *state = take_state(thread, at, &until);
        visit(context, span.start = until, state);
    }
}

void hosts_visit(struct hosts *hosts, uint32_t track, uint32_t substitute, struct interval span,
                 host_visitor *visit, void *context)
{
    if (substitute != TRACK_ABSENT)
        find_thread(hosts, substitute); /* first, as it may move the threads */
    struct host_thread *thread = find_thread(hosts, track);

    advance(thread, span.end);
    for (size_t at = find_state(thread, span.start); span.start < span.end; at++) {
        int64_t until = span.end;
        const struct host_state *state = take_state(thread, at, &until);
        if (state->is_open || substitute == TRACK_ABSENT)
            visit(context, until, state);
        else
            visit_all(&hosts->threads.at[substitute], (struct interval){span.start, until}, visit,
                      context);
        span.start = until;
    }
}

/* Adds up the alike states from `first` up to `end`, and writes them from `to` on, where `to` is no
 * later than `first`. Returns the index after them. */
static size_t add_up_states(struct host_state *states, size_t first, size_t end, size_t to)
{
    struct map places = {0};
    size_t begin = to;
    int64_t time = states[first].start;

    /* A state's `start` holds its total for now. */
    for (size_t at = first; at < end; at++) {
        struct host_state state = states[at];
        state.start = states[at + 1].start - state.start;
        int64_t *place = map_get_or_add(&places, state.key);
        if (*place) {
            states[*place - 1].start += state.start;
        } else {
            states[to++] = state;
            *place = (int64_t)to;
        }
    }
    for (size_t at = begin; at < to; at++) {
        int64_t total = states[at].start;
        states[at].start = time;
        time += total;
    }
    map_free(&places);
    return to;
}

static void compact(struct host_thread *thread, const int64_t *gap_starts, size_t count)
{
    struct host_state *states = thread->history.at;
    size_t end = thread->history.count - RECENT_STATES, to = 0, gap = 0;

    for (size_t first = 0, at = 0; first < end; first = ++at) {
        while (gap < count && gap_starts[gap] < states[first].start)
            gap++;
        while (at < end - 1 && (gap == count || states[at + 1].start <= gap_starts[gap]))
            at++;
        to = add_up_states(states, first, at, to);
        states[to++] = states[at];
    }
    memmove(states + to, states + end, RECENT_STATES * sizeof *states);
    thread->history.count = to + RECENT_STATES;
}

void hosts_trim(struct hosts *hosts, uint32_t track, const int64_t *gap_starts, size_t count)
{
    struct host_thread *thread = &hosts->threads.at[track];
    size_t first = count > 0 ? find_state(thread, gap_starts[0]) : 0;

    /* What came before the history is not known any more. */
    if (first > 1) {
        thread->history.at[--first] = (struct host_state){0};
        thread->history.count -= first;
        memmove(thread->history.at, thread->history.at + first,
                thread->history.count * sizeof *thread->history.at);
    }
    if (thread->history.count > HISTORY_MAX / 2)
        compact(thread, gap_starts, count);
    thread->trim_at = MAX(HISTORY_MAX, 2 * thread->history.count);
}
