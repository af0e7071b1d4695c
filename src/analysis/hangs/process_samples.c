#include "analysis/hangs/process_samples.h"

#define DUTY_WINDOW SECOND
#define FAIR_DUTY (100 * MILLISECOND) /* in that window */
#define LONG_WAIT (250 * MILLISECOND) /* the sampler cuts a wait into samples of twice this */
#define SHORT_IO (50 * MILLISECOND)
#define POLLS_LAG (50 * MILLISECOND) /* a run of polls is recorded only when it is cut */
#define PENDING_LASTS SECOND         /* an open call is recorded twice as often */

static bool is_fair_duty(struct duty *duty, const struct event *sample)
{
    if (sample->start - duty->since > DUTY_WINDOW)
        *duty = (struct duty){sample->start, 0};
    duty->busy = MIN(duty->busy + (sample->end - sample->start), TIME_MAX);
    return duty->busy >= FAIR_DUTY;
}

/* A thread that polls may work between its polls. Python's stacks do not reach into MPI or a sleep,
 * so the lines of those must be known. A thread that is short of a core has few stacks, and one
 * that caught it between two polls must not stand for the time that it is known to have spent in
 * them. */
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
    else if (sample->event->track == process->spinning_thread &&
             sample->event->start - process->polled < POLLS_LAG)
        return false;
    return process->poller_works;
}

/* A thread that waits for a GPU is at work, since a kernel may run for any time. The driver's own
 * threads wait in it too. Many short waits for I/O are transfers, and one long one is not. */
static bool shows_work(const struct progress_event *sample)
{
    const struct event *event = sample->event;
    bool is_io = sample->state == THREAD_READING || sample->state == THREAD_WRITING ||
                 sample->state == THREAD_NETWORK;

    return !thread_state_is_blocked(sample->state) ||
           (event->flags & EVENT_IN_DRIVER && sample->stack_class == STACK_WORKS) ||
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
            work_record_add(&process->any, event->start, event->start);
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
        work_record_add(&process->any, sample->start, sample->start);
}

void process_samples_add(struct process_progress *process, const struct progress_event *sample)
{
    const struct event *event = sample->event;

    process->sampled = MAX(process->sampled, event->end);
    process->has_running_stacks |= event->stack && !thread_state_is_blocked(sample->state);
    if (!process->any.all.last)
        work_record_add(&process->any, event->start, event->start);
    if (event->track == process->pid)
        follow_stops(process, event, sample->state);

    bool is_in_call =
        process_progress_is_in_call(process) && event->start - process->observed <= PENDING_LASTS;
    const struct operation *call =
        is_in_call ? process_progress_find_call(process, event->track) : NULL;
    if (call && !call->polls) /* MPI waits by spinning. */
        return;
    if (event->track == process->main_thread)
        follow_main_thread(process, sample);
    bool is_own = is_in_call && runs_program(process, sample, call);
    if (!shows_work(sample) || (is_in_call && !is_own))
        return;
    if (is_fair_duty(&process->any_duty, event))
        work_record_add(&process->any, event->start, event->end);
    if (is_own && is_fair_duty(&process->own_duty, event))
        process->own_code_ran = MAX(process->own_code_ran, event->end);
}
