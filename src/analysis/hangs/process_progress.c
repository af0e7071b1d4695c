#include "analysis/hangs/process_progress.h"

#include "base/text.h"

#define LONGEST_POLL_GAP (2 * SECOND)
/* A bare loop takes less between two polls, and under a hundredth of the time in them. */
#define LONGEST_SPIN_GAP (10 * MICROSECOND)

enum { PENDING_MAX = 4096 };

enum call_class process_progress_classify(const char *name)
{
    if (text_after(name, "NCCL:ncclCommInit") || text_equal(name, "NCCL:ncclCommSplit"))
        return CALL_NCCL_INIT;
    if (!text_after(name, "MPI_"))
        return CALL_OTHER;
    if (text_after(name, "MPI_Test") || text_equal(name, "MPI_Iprobe") ||
        text_equal(name, "MPI_Improbe") || text_equal(name, "MPI_Request_get_status") ||
        text_equal(name, "MPI_Parrived") || text_equal(name, "MPI_Win_test"))
        return CALL_POLL;
    if (strcasestr(name, "send") || strcasestr(name, "recv"))
        return CALL_MESSAGE;
    return text_equal(name, "MPI_Finalize") ? CALL_FINALIZE : CALL_OTHER;
}

static inline void add_traced_work(struct process_progress *process, int64_t start, int64_t end)
{
    work_record_add(&process->traced, start, end);
    work_record_add(&process->any, start, end);
}

struct work_until process_progress_work(const struct process_progress *process,
                                        const struct work_record *record)
{
    bool is_dying = process->ended && record->before_burst.last &&
                    process->ended - record->burst_start <= DYING_TIME &&
                    process->call.time < record->burst_start;

    return is_dying ? record->before_burst : record->all;
}

bool process_progress_has_open_call(const struct process_progress *process)
{
    return process->pending.count > 0 && process->observed >= process->call.time &&
           MAX(process->seen, process->ended) - process->observed <= DYING_TIME;
}

const struct operation *process_progress_find_call(const struct process_progress *process,
                                                   int thread)
{
    FOR_EACH(call, process->pending) {
        if (call->is_call && call->thread == thread)
            return call;
    }
    return NULL;
}

const struct channel *process_progress_find_channel(const struct process_progress *process,
                                                    uint64_t key)
{
    const int64_t *place = map_find(&process->channels_by_key, key);
    return place ? &process->channels.at[*place] : NULL;
}

static void forget_channels(struct process_progress *process)
{
    FOR_EACH(channel, process->channels)
        free(channel->recent.at);
    process->channels.count = 0;
    map_clear(&process->channels_by_key);
}

static struct channel *get_channel(struct process_progress *process, struct channel wanted)
{
    uint64_t key = channel_key(wanted.is_nccl, wanted.flags, wanted.communicator, wanted.peer);
    const int64_t *place = map_find(&process->channels_by_key, key);

    if (place)
        return &process->channels.at[*place];
    if (process->channels.count == CHANNELS_MAX)
        forget_channels(process);
    *map_get_or_add(&process->channels_by_key, key) = (int64_t)process->channels.count;
    ARRAY_PUSH(process->channels, wanted);
    return &process->channels.at[process->channels.count - 1];
}

static void add_call(struct process_progress *process, const struct progress_event *more)
{
    const struct event *event = more->event;

    process->first_call = process->first_call ? process->first_call : MAX(event->start, 1);
    add_traced_work(process, event->start, event->end);
    if (event->end < process->call.time)
        return;
    process->main_thread = event->track;
    process->call =
        (struct thread_place){more->stack ? more->stack : process->call.stack, .time = event->end};
}

/* A thread that polls seldom may not have looked since its message came, so it is not waiting. */
static void add_poll(struct process_progress *process, const struct event *poll)
{
    int64_t gap = poll->start - process->polled;
    int64_t calls = poll->flags & EVENT_REPEATED ? poll->mpi.calls : 1;
    bool spins = gap >= 0 && gap < MIN(calls * LONGEST_SPIN_GAP, (poll->end - poll->start) / 100);

    process->spinning_thread = spins ? poll->track : 0;
    if (gap >= LONGEST_POLL_GAP)
        process->own_code_ran = MAX(process->own_code_ran, poll->start);
    process->polled = MAX(process->polled, poll->end);
    work_record_add(&process->any, poll->start, poll->end);
}

static void count_message(struct process_progress *process, const struct event *event)
{
    if (event->flags & (EVENT_SENDS | EVENT_RECEIVES))
        ++*map_get_or_add(event->flags & EVENT_SENDS ? &process->sent : &process->received,
                          (uint32_t)event->mpi.peer);
}

static void add_mpi(struct process_progress *process, const struct progress_event *more)
{
    const struct event *event = more->event;
    bool synchronizes = event->flags & EVENT_SYNCHRONIZES;

    if (more->class == CALL_POLL) {
        add_poll(process, event);
        return;
    }
    add_call(process, more);
    count_message(process, event);
    process->has_finalized |= more->class == CALL_FINALIZE;
    if (more->class == CALL_MESSAGE || event->mpi.communicator < 0 ||
        (!synchronizes && event->mpi.tag <= 0))
        return;
    struct channel *channel =
        get_channel(process, (struct channel){.flags = EVENT_COLLECTIVE,
                                              .communicator = event->mpi.communicator});
    if (synchronizes) {
        channel->sequence = MAX(channel->sequence, event->mpi.sequence);
    } else if (event->mpi.tag > channel->number) {
        channel->number = event->mpi.tag;
        channel->numbered_name = more->name;
    }
}

static void add_message(struct process_progress *process, const struct progress_event *more)
{
    add_call(process, more);
    count_message(process, more->event);
}

static void add_nccl(struct process_progress *process, const struct progress_event *more)
{
    const struct event *event = more->event;
    uint16_t message = event->flags & (EVENT_SENDS | EVENT_RECEIVES);

    add_call(process, more);
    if (event->mpi.communicator < 0)
        return;
    struct channel wanted = {true, EVENT_COLLECTIVE, .communicator = event->mpi.communicator};
    struct channel *channel = get_channel(process, wanted);
    channel->ranks = (int32_t)MIN(more->group_size, INT32_MAX);
    channel->own_rank = event->mpi.tag;
    if (message) {
        wanted.flags = message;
        wanted.peer = event->mpi.peer;
        channel = get_channel(process, wanted);
    }
    if (event->mpi.sequence <= channel->sequence)
        return;
    size_t place = message ? 0 : (size_t)event->mpi.sequence % RECENT_CALLS;
    channel->sequence = event->mpi.sequence;
    ARRAY_EXTEND(channel->recent, place);
    channel->recent.at[place] = (struct nccl_call){more->name, event->bytes, event->mpi.sequence,
                                                   event->mpi.peer, more->stack};
}

static void add_pending(struct process_progress *process, const struct progress_event *more)
{
    const struct event *event = more->event;
    bool is_call = more->waited >= 0;

    process->first_call = process->first_call ? process->first_call : MAX(event->start, 1);
    process->pending.count = event->start > process->observed ? 0 : process->pending.count;
    if (event->start < process->observed || process->pending.count == PENDING_MAX ||
        (is_call && process_progress_find_call(process, event->track)))
        return;
    process->observed = event->start;
    /* Time in a call is no pause. An export may give the call's own event much later. */
    if (is_call && event->track == process->main_thread && !process->is_stopped)
        work_record_add(&process->any, event->start, event->start);
    ARRAY_PUSH(process->pending,
               (struct operation){more->name, more->stack, event->track, event->flags, is_call,
                                  is_call || more->is_awaited, event->mpi.peer, event->mpi.tag,
                                  event->mpi.communicator, event->mpi.sequence,
                                  (int32_t)MIN(more->group_size, INT32_MAX), event->bytes,
                                  is_call ? MAX(event->start - more->waited, 1) : 0,
                                  more->class == CALL_POLL});
}

/* NCCL tells of a new communicator only once it is made, so until then there is only its range. */
static void add_range(struct process_progress *process, const struct progress_event *more)
{
    const struct event *range = more->event;

    if (more->class == CALL_NCCL_INIT) {
        bool is_open = range->flags & (EVENT_OPENS | EVENT_UNFINISHED);
        process->first_call = process->first_call ? process->first_call : MAX(range->start, 1);
        process->nccl_init = (struct operation){is_open ? more->name + strlen("NCCL:") : NULL,
                                                .is_call = true, .start = range->start};
    }
    if (!(range->flags & EVENT_UNFINISHED))
        add_traced_work(process, range->end, range->end);
}

void process_progress_add(struct process_progress *process, const struct progress_event *more)
{
    const struct event *event = more->event;

    if (event->kind == EVENT_EXIT) {
        process->ended = MAX(event->end, 1);
        return;
    }
    if (!(event->flags & EVENT_UNFINISHED))
        process->seen = MAX(process->seen, event->end);
    /* The process went on in another program. */
    if (event->start > process->ended && event->kind != EVENT_STACK)
        process->ended = 0;

    if (event->kind == EVENT_RANGE)
        add_range(process, more);
    else if (event->kind == EVENT_MPI && !(event->flags & EVENT_UNFINISHED))
        add_mpi(process, more);
    else if (event->kind == EVENT_MESSAGE)
        add_message(process, more);
    else if (event->kind == EVENT_NCCL)
        add_nccl(process, more);
    else if (event->kind == EVENT_PENDING)
        add_pending(process, more);
    else if (event_is_on_gpu(event) || event->kind == EVENT_OPENACC)
        add_traced_work(process, event->end, event->end);
}

void process_progress_renumber_stacks(struct process_progress *process,
                                      uint32_t (*renumber)(void *context, uint32_t stack),
                                      void *context)
{
    uint32_t *const stacks[] = {&process->call.stack, &process->latest.stack, &process->rest.stack,
                                &process->wait_stack, &process->long_wait_stack};

    for (size_t i = 0; i < LENGTH(stacks); i++)
        *stacks[i] = renumber(context, *stacks[i]);
    FOR_EACH(operation, process->pending)
        operation->stack = renumber(context, operation->stack);
    FOR_EACH(channel, process->channels) {
        FOR_EACH(call, channel->recent)
            call->stack = renumber(context, call->stack);
    }
}

void process_progress_free(struct process_progress *process)
{
    forget_channels(process);
    map_free(&process->channels_by_key);
    map_free(&process->sent);
    map_free(&process->received);
    free(process->channels.at);
    free(process->pending.at);
}
