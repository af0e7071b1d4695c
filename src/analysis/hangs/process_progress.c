#include "analysis/hangs/process_progress.h"

#include "base/text.h"

#define DUTY_WINDOW SECOND
#define FAIR_DUTY (100 * MILLISECOND) /* in that window */
#define LONG_WAIT (250 * MILLISECOND) /* the sampler cuts a wait into samples of twice this */
#define SHORT_IO (50 * MILLISECOND)
#define PENDING_LASTS SECOND /* an open call is recorded twice as often */
#define LONGEST_POLL_GAP (2 * SECOND)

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

static inline void add_work(struct work_record *record, int64_t start, int64_t end)
{
    int64_t pause = start - record->all.last;

    if (pause >= DYING_TIME) {
        record->before_burst = record->all;
        record->burst_start = start;
        if (record->all.last)
            record->all.longest_pause = MAX(record->all.longest_pause, pause);
    }
    record->all.last = MAX(record->all.last, end);
}

static inline void add_traced_work(struct process_progress *process, int64_t start, int64_t end)
{
    add_work(&process->traced, start, end);
    add_work(&process->any, start, end);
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
    if (poll->start - process->polled >= LONGEST_POLL_GAP)
        process->own_code_ran = MAX(process->own_code_ran, poll->start);
    process->polled = MAX(process->polled, poll->end);
    add_work(&process->any, poll->start, poll->end);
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

static const struct operation *find_call_of(const struct process_progress *process, int thread)
{
    FOR_EACH(call, process->pending) {
        if (call->is_call && call->thread == thread)
            return call;
    }
    return NULL;
}

static void add_pending(struct process_progress *process, const struct progress_event *more)
{
    const struct event *event = more->event;
    bool is_call = more->waited >= 0;

    process->first_call = process->first_call ? process->first_call : MAX(event->start, 1);
    process->pending.count = event->start > process->observed ? 0 : process->pending.count;
    if (event->start < process->observed || process->pending.count == PENDING_MAX ||
        (is_call && find_call_of(process, event->track)))
        return;
    process->observed = event->start;
    /* Time in a call is no pause. An export may give the call's own event much later. */
    if (is_call && event->track == process->main_thread && !process->is_stopped)
        add_work(&process->any, event->start, event->start);
    ARRAY_PUSH(process->pending,
               (struct operation){more->name, more->stack, event->track, event->flags, is_call,
                                  is_call || more->is_awaited, event->mpi.peer, event->mpi.tag,
                                  event->mpi.communicator, event->mpi.sequence,
                                  (int32_t)MIN(more->group_size, INT32_MAX), event->bytes,
                                  is_call ? MAX(event->start - more->waited, 1) : 0,
                                  more->class == CALL_POLL});
}

static bool is_fair_duty(struct duty *duty, const struct event *sample)
{
    if (sample->start - duty->since > DUTY_WINDOW)
        *duty = (struct duty){sample->start, 0};
    duty->busy = MIN(duty->busy + (sample->end - sample->start), TIME_MAX);
    return duty->busy >= FAIR_DUTY;
}

/* A thread that polls may work between its polls. Python's stacks do not reach into MPI or a sleep,
 * so the lines of those must be known. */
static bool runs_program(struct process_progress *process, const struct progress_event *sample,
                         const struct operation *poll)
{
    if (!sample->event->stack && !process->has_running_stacks)
        return true;
    if (!poll)
        return sample->stack_class == STACK_WORKS || sample->state == THREAD_IN_KERNEL;
    if (sample->event->stack)
        process->poller_works = sample->stack_class == STACK_WORKS &&
                                (!sample->stack || (sample->stack != poll->stack &&
                                                    sample->stack != process->wait_stack));
    return process->poller_works;
}

/* A thread that waits for a GPU is at work, since a kernel may run for any time. The driver's own
 * threads have no stack. Many short waits for I/O are transfers, and one long one is not. */
static bool shows_work(const struct progress_event *sample)
{
    const struct event *event = sample->event;
    bool is_io = sample->state == THREAD_READING || sample->state == THREAD_WRITING ||
                 sample->state == THREAD_NETWORK;

    return !thread_state_is_blocked(sample->state) ||
           (event->flags & EVENT_IN_DRIVER && event->stack) ||
           (is_io && event->end - event->start < SHORT_IO);
}

static void follow_main_thread(struct process_progress *process,
                               const struct progress_event *sample)
{
    const struct event *event = sample->event;
    struct thread_place place = {sample->stack, sample->state, event->end};
    bool is_blocked = thread_state_is_blocked(sample->state);

    if (!sample->stack)
        return;
    process->latest = place;
    process->wait_stack = shows_work(sample) ? process->wait_stack : sample->stack;
    if (is_blocked && event->end - event->start >= LONG_WAIT) {
        if (sample->stack != process->long_wait_stack)
            add_work(&process->any, event->start, event->start);
        process->long_wait_stack = sample->stack;
    }
    if (is_blocked && event->end - process->any.all.last >= DUTY_WINDOW)
        process->rest = place;
}

/* A tracer, such as strace, stops a process only briefly. */
static void follow_stops(struct process_progress *process, const struct event *sample,
                         enum thread_state state)
{
    bool was_stopped = process->is_stopped;

    process->is_stopped =
        state == THREAD_STOPPED && (was_stopped || sample->end - sample->start >= LONG_WAIT);
    if (process->is_stopped && !was_stopped)
        add_work(&process->any, sample->start, sample->start);
}

static void add_sample(struct process_progress *process, const struct progress_event *sample)
{
    const struct event *event = sample->event;

    process->sampled = MAX(process->sampled, event->end);
    process->has_running_stacks |= event->stack && !thread_state_is_blocked(sample->state);
    if (!process->any.all.last)
        add_work(&process->any, event->start, event->start);
    if (event->track == process->pid)
        follow_stops(process, event, sample->state);

    bool is_in_call =
        process_progress_is_in_call(process) && event->start - process->observed <= PENDING_LASTS;
    const struct operation *call = is_in_call ? find_call_of(process, event->track) : NULL;
    if (call && !call->polls) /* MPI waits by spinning. */
        return;
    if (event->track == process->main_thread)
        follow_main_thread(process, sample);
    bool is_own = is_in_call && runs_program(process, sample, call);
    if (!shows_work(sample) || (is_in_call && !is_own))
        return;
    if (is_fair_duty(&process->any_duty, event))
        add_work(&process->any, event->start, event->end);
    if (is_own && is_fair_duty(&process->own_duty, event))
        process->own_code_ran = MAX(process->own_code_ran, event->end);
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
    else if (event->kind == EVENT_STACK)
        add_sample(process, more);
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
