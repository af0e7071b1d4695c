#include "record/sampled_thread.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "record/proc.h"
#include "stacks/blocked_call.h"

/* A thread that stays blocked gets one sample for this long, so that a kill loses little. */
#define BLOCKED_SAMPLE_MAX (500 * MILLISECOND)
/* The kernel counts a wait for a core when the wait ends, so samples can only make up for it. */
#define CORE_WAIT_OWED_MAX (200 * MILLISECOND)
#define PROMPT_PERF_SAMPLE MILLISECOND
#define STATE_LASTS (100 * MICROSECOND)
#define PROMPT_ROUND (500 * MICROSECOND) /* a round that is later has waited for a core */

enum { REPEATS_MAX = 64 }; /* of one sample, for a wait for a core */

struct sampled_thread sampled_thread_open(struct sampling_context *context,
                                          struct stack_reader *reader, int id, int inner_id)
{
    return (struct sampled_thread){
        context, reader, id, inner_id,
        .scheduling_file = file_open("/proc/%d/task/%d/schedstat", reader->map.pid, id)};
}

static void take_perf_sample(struct sampled_thread *thread)
{
    struct perf_sample *perf = &thread->context->perf;
    struct event *sample = &thread->sample;
    enum perf_outcome outcome = perf_event_collect(&thread->perf, perf);

    if (sample->name != THREAD_COMPUTING || outcome == PERF_NOT_YET)
        return;
    if (outcome == PERF_IN_KERNEL) {
        sample->name = thread->is_python ? THREAD_COMPUTING : THREAD_IN_KERNEL;
        return;
    }
    int64_t time = clock_from_monotonic(perf->time);
    if (time < sample->start)
        return;
    stack_reader_begin(thread->reader);
    struct native_stack found =
        stack_reader_unwind(thread->reader, perf->registers, &perf->stack, time, thread->is_python);
    sample->flags = found.is_in_driver ? EVENT_IN_DRIVER : 0;
    if (thread->is_python)
        return;
    /* After a longer delay, the thread has stood still for want of a core. */
    sample->start = time - sample->start < PROMPT_PERF_SAMPLE ? time : sample->start;
    sample->stack = found.stack;
}

/* /proc shows a thread that waits for a core as running. So the samples of a running thread are
 * divided as its time was. Returns the state for the next `length` of the sample. */
static enum thread_state settle_running(struct sampled_thread *thread, int64_t length)
{
    struct sampling_context *context = thread->context;

    if (thread->lacks_perf)
        *(thread->is_python ? &context->unsampled_python : &context->unsampled_native) += length;
    context->unsampled_kernel += thread->sample.name == THREAD_IN_KERNEL ? length : 0;
    if (length == 0 || thread->core_wait_owed <= length / 2)
        return thread->sample.name;
    thread->core_wait_owed -= length;
    return THREAD_RUNNABLE;
}

/* Gives the sample the time up to `until`, if any is left. The rest of it begins then. */
static void give_sample(struct sampled_thread *thread, int64_t until)
{
    struct event part = thread->sample;
    int64_t length = MAX(until - thread->began, 0);

    if (thread_state_is_on_cpu(part.name))
        part.name = settle_running(thread, length);
    part.end = part.start + length;
    /* Libraries keep dozens of threads that wait for work, and have no Python frames. */
    if (part.name != THREAD_UNSAMPLED && (part.stack || !thread_state_is_blocked(part.name) ||
                                          (part.name == THREAD_STOPPED && thread->id == part.pid)))
        thread->context->take(thread->context, &part);
    thread->began += length;
    thread->sample.start = thread->began;
}

static struct scheduling read_scheduling(const struct sampled_thread *thread)
{
    struct scheduling scheduling = {.turns = -1};
    char text[96], *at = text;

    if (file_reread(thread->scheduling_file, text, sizeof text) > 0) {
        scheduling.cpu_time = strtoll(at, &at, 10);
        scheduling.core_wait = strtoll(at, &at, 10);
        scheduling.turns = strtoll(at, &at, 10);
    }
    scheduling.time = clock_now();
    return scheduling;
}

/* A native thread that waits for a core shows its stack only once it runs. Its sample is then
 * repeated for the rounds that came meanwhile, and goes on as that of the last. */
static void give_rounds_waited(struct sampled_thread *thread)
{
    int64_t count = MIN(thread->rounds_still, REPEATS_MAX);
    int64_t period = (thread->seen - thread->sample.start) / count;

    for (int64_t given = 1; given <= count; given++) {
        int64_t next = thread->seen - (count - given) * period;
        give_sample(thread, next - period / 2);
        thread->sample.start = next;
    }
}

/* `waited` is how long the thread was seen to wait for a core. One that has ended has no counts. */
static void count_time_since(struct sampled_thread *thread, struct scheduling before,
                             int64_t waited)
{
    struct scheduling after = thread->scheduling;
    int64_t ran = MAX(after.cpu_time - before.cpu_time, 0);
    int64_t core_wait = MAX(after.core_wait - before.core_wait, waited);

    /* The first wait to end may have begun before the samples did. */
    if (core_wait > 0 && thread->first_look) {
        core_wait = MIN(core_wait, MAX(after.time - thread->first_look - ran, 0));
        thread->first_look = 0;
    }
    thread->core_wait_owed += core_wait;
    thread->runnable_time = ran + core_wait;
}

bool sampled_thread_has_stood_still(struct sampled_thread *thread)
{
    bool was_blocked = thread_state_is_blocked(thread->sample.name);

    if (!was_blocked)
        take_perf_sample(thread);
    bool awaits_stack =
        thread->sample.name == THREAD_COMPUTING && !thread->is_python && thread->perf.is_armed;
    struct scheduling before = thread->scheduling, after = read_scheduling(thread);
    thread->scheduling = after;
    thread->context->kernel_counts_turns |= after.turns > 0;
    if ((was_blocked || awaits_stack) && thread->context->kernel_counts_turns && after.turns >= 0 &&
        after.turns == before.turns && after.cpu_time == before.cpu_time) {
        if (was_blocked && after.time - thread->began >= BLOCKED_SAMPLE_MAX)
            give_sample(thread, after.time);
        thread->rounds_still++;
        thread->seen = after.time;
        thread->held_the_core = false;
        return true;
    }
    int64_t waited = !was_blocked && thread->rounds_still ? thread->seen - thread->sample.start : 0;
    if (before.time)
        count_time_since(thread, before, waited);
    else
        thread->first_look = after.time;
    if (waited > 0)
        give_rounds_waited(thread);
    thread->rounds_still = 0;
    return false;
}

/* Gives the sample the time up to `end`. The analysis takes a state to end half way from its last
 * sample's start to the next sample, so one begins when the state was last known to hold. */
static void end_state(struct sampled_thread *thread, int64_t last_known, int64_t end)
{
    if (last_known > thread->sample.start)
        give_sample(thread, last_known);
    give_sample(thread, end);
}

/* If the thread is still running, the next sample will have its stack, and takes that time. */
static void give_unseen_run(struct sampled_thread *thread, bool is_running, int64_t now)
{
    struct event *sample = &thread->sample;

    sample->name = THREAD_COMPUTING;
    sample->flags = EVENT_UNSEEN;
    sample->stack = 0;
    give_sample(thread, is_running ? thread->began : now);
}

void sampled_thread_end_sample(struct sampled_thread *thread, bool is_running)
{
    int64_t now = thread->scheduling.time, seen = thread->seen, delay = thread->context->delay;
    int64_t ran = MIN(thread->runnable_time, now - seen);
    bool was_blocked = thread_state_is_blocked(thread->sample.name);
    bool holds_the_core = delay > PROMPT_ROUND && ran >= delay / 2;

    if (thread->sample.name == THREAD_UNSAMPLED) {
        thread->began = now;
    } else if (was_blocked && holds_the_core) {
        /* The run must start later than the wait's last sample, or it could sort before that. */
        end_state(thread, seen, MAX(now - ran, MAX(seen, thread->sample.start) + 1));
        give_unseen_run(thread, is_running, now);
    } else if (!was_blocked && !is_running && (holds_the_core || thread->held_the_core)) {
        /* The run's last sample starts so that the thread blocks half way from it to now. */
        int64_t blocked_at = seen + ran;
        end_state(thread, blocked_at - (now - blocked_at), blocked_at);
    } else {
        end_state(thread, seen, seen + (now - seen) / 2);
    }
    thread->core_wait_owed = MIN(thread->core_wait_owed, CORE_WAIT_OWED_MAX + now - seen);
    thread->sample.name = THREAD_UNSAMPLED;
    thread->held_the_core = holds_the_core;
    thread->seen = now;
}

static void ask_for_perf_sample(struct sampled_thread *thread)
{
    if (!thread->perf.ring && !thread->lacks_perf && !perf_event_open(&thread->perf, thread->id) &&
        errno != ESRCH) {
        thread->lacks_perf = true;
        thread->context->perf_failure = errno;
    }
    if (!thread->perf.ring)
        return;
    /* One that was asked for before the thread last blocked may have come since. */
    perf_event_collect(&thread->perf, &thread->context->perf);
    perf_event_arm(&thread->perf);
}

/* A thread that wakes overwrites the frames that are being read. So a stack counts only if it has
 * once been read while its thread did not run. */
static uint32_t unless_torn(const struct sampled_thread *thread, uint32_t stack)
{
    struct map *intact = &thread->context->intact_stacks;

    if (!stack || map_find(intact, stack))
        return stack;
    if (read_scheduling(thread).turns != thread->scheduling.turns)
        return 0;
    map_get_or_add(intact, stack);
    return stack;
}

/* A short wait may be over before the answer comes. In Python, it was most likely like the last
 * wait on that line. */
static void look_at_blocked(struct sampled_thread *thread, char state, bool unwinds)
{
    struct sampling_context *context = thread->context;
    struct event *sample = &thread->sample;
    struct blocked_call call;
    char text[256];

    proc_access_syscall(&context->access, sample->pid, thread->id, text, sizeof text);
    if (!blocked_call_parse(text, &call)) {
        bool is_alike = sample->stack && sample->stack == thread->last_wait.stack;
        sample->name = is_alike ? thread->last_wait.name : THREAD_BLOCKED;
        sample->flags = is_alike ? thread->last_wait.flags : 0;
        return;
    }
    sample->name = blocked_call_state(&call, state == 'D', sample->pid, &context->reading.memory);
    if (unwinds) {
        struct native_stack found =
            stack_reader_unwind(thread->reader, call.registers, NULL, 0, thread->is_python);
        sample->flags = found.is_in_driver ? EVENT_IN_DRIVER : 0;
        sample->stack = thread->is_python ? sample->stack : unless_torn(thread, found.stack);
        thread->has_partial_stack = found.may_be_partial;
    }
    thread->last_wait = *sample;
}

/* Returns the thread's state when its frames were read. */
static char read_python(struct sampled_thread *thread, char state, int64_t now)
{
    struct remote_python *python = &thread->reader->python;
    struct event *sample = &thread->sample;
    struct proc_status status;
    int64_t state_read = sample->start;

    if (python->support == PYTHON_UNKNOWN)
        thread->context->unknown = python->interpreter;
    sample->stack = remote_python_stack(python, thread->inner_id, now,
                                        &thread->context->reading.stacks, &sample->start);
    if (sample->start - state_read > STATE_LASTS &&
        proc_thread_status(sample->pid, thread->id, &status))
        return status.state;
    return state;
}

void sampled_thread_begin_sample(struct sampled_thread *thread, char state, int64_t now)
{
    struct event *sample = &thread->sample;

    *sample = event_make(EVENT_STACK, clock_now(), 0);
    sample->pid = thread->reader->map.pid;
    sample->track = thread->inner_id;
    thread->state = state;
    thread->has_partial_stack = false;
    thread->is_python = stack_reader_begin(thread->reader);
    if (thread->is_python)
        state = read_python(thread, state, now);
    sample->name = state == 'R' ? THREAD_COMPUTING : THREAD_BLOCKED;

    /* Python's frames do not show whether it is waiting for a GPU. */
    bool unwinds = !thread->is_python || (sample->stack && thread->reader->map.has_gpu_driver);
    if (state == 'R' && unwinds)
        ask_for_perf_sample(thread);
    else if (state != 'R' && (!thread->is_python || sample->stack))
        look_at_blocked(thread, state, unwinds);
    if (state == 'T' || state == 't')
        sample->name = THREAD_STOPPED;
}

/* Some threads never have a stack, so the attempts come after 1, 2, 4... rounds. */
void sampled_thread_complete_sample(struct sampled_thread *thread, int64_t now)
{
    struct event *sample = &thread->sample, first = *sample;

    if (!thread_state_is_blocked(sample->name) || (sample->stack && !thread->has_partial_stack) ||
        __builtin_popcountll((uint64_t)thread->rounds_still) != 1)
        return;
    sampled_thread_begin_sample(thread, thread->state, now);
    sample->start = first.start;
    if (!sample->stack || !thread_state_is_blocked(sample->name) ||
        read_scheduling(thread).turns != thread->scheduling.turns)
        *sample = first;
}

void sampled_thread_close(struct sampled_thread *thread, int64_t now)
{
    sampled_thread_has_stood_still(thread);
    give_sample(thread, now);
    perf_event_close(&thread->perf);
    if (thread->scheduling_file >= 0)
        close(thread->scheduling_file);
}
