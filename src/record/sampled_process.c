#include "record/sampled_process.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "record/proc.h"
#include "record/proc_access.h"
#include "stacks/blocked_call.h"

/* A thread that stays blocked gets one sample for this long, so that a kill loses little. */
#define BLOCKED_SAMPLE_MAX (500 * MILLISECOND)
/* The kernel counts a wait for a core when the wait ends, so samples can only make up for it. */
#define CORE_WAIT_OWED_MAX (200 * MILLISECOND)
#define PROMPT_PERF_SAMPLE MILLISECOND
#define PYTHON_MAP_PERIOD SECOND

/* From /proc/PID/task/TID/schedstat. It is all 0 if the kernel does not keep it. */
struct scheduling {
    int64_t cpu_time, core_wait, turns;
};

struct sampled_thread {
    int id;
    int inner_id;        /* in its own pid namespace, as its interpreter and its probe know it */
    int scheduling_file; /* or -1 */
    struct scheduling scheduling;
    int64_t core_wait_owed; /* that no sample has shown yet */
    struct perf_event perf;
    bool lacks_perf;
    bool is_python;
    struct event sample; /* it has no end yet; its name is THREAD_UNSAMPLED if there is none */
};

struct sampled_process {
    struct sampling_context *context;
    int pid;
    uint64_t image;
    bool is_in_namespace;
    struct stack_reader reader;
    ARRAY(struct sampled_thread) threads; /* by id */
    bool needs_listing;
};

struct sampled_process *sampled_process_open(struct sampling_context *context, int pid)
{
    struct proc_status status;
    int memory = proc_status(pid, &status) ? proc_access_memory(context->access, pid) : -1;

    if (memory < 0)
        return NULL;
    struct sampled_process *process = memory_new(sizeof *process);
    *process = (struct sampled_process){context, pid, status.image, proc_inner_id(pid, pid) != pid,
                                        .needs_listing = true};
    stack_reader_open(&process->reader, &context->reading, pid, memory);
    return process;
}

static void take_perf_sample(struct sampled_process *process, struct sampled_thread *thread)
{
    struct perf_sample *perf = &process->context->perf;
    struct event *sample = &thread->sample;

    if (!perf_event_collect(&thread->perf, perf))
        return;
    int64_t time = clock_from_monotonic(perf->time), delay = time - sample->start;
    if (sample->name != THREAD_COMPUTING || delay < 0)
        return;
    stack_reader_begin(&process->reader);
    struct native_stack found = stack_reader_unwind(&process->reader, perf->registers, &perf->stack,
                                                    time, thread->is_python);
    sample->flags = found.is_in_driver ? EVENT_IN_DRIVER : 0;
    if (thread->is_python)
        return;
    /* After a longer delay, the thread has stood still for want of a core, or in the kernel. */
    delay = delay < PROMPT_PERF_SAMPLE ? delay : 0;
    sample->start += delay;
    sample->end += delay;
    sample->stack = found.stack;
}

/* /proc shows a thread that waits for a core as running. So the samples of a running thread are
 * divided as its time was. */
static void end_sample(struct sampled_process *process, struct sampled_thread *thread, int64_t now)
{
    struct sampling_context *context = process->context;
    struct event *sample = &thread->sample;
    int64_t length = now - sample->start;

    sample->end = now;
    take_perf_sample(process, thread);
    if (sample->name == THREAD_COMPUTING && thread->lacks_perf)
        *(thread->is_python ? &context->unsampled_python : &context->unsampled_native) += length;
    if (sample->name == THREAD_COMPUTING && thread->core_wait_owed > length / 2) {
        sample->name = THREAD_RUNNABLE;
        thread->core_wait_owed -= length;
    }
    thread->core_wait_owed = MIN(thread->core_wait_owed, CORE_WAIT_OWED_MAX + length);
    /* Libraries keep dozens of threads that wait for work, and have no Python frames. */
    if (sample->name != THREAD_UNSAMPLED &&
        (sample->stack || !thread_state_is_blocked(sample->name)))
        context->take(context, sample);
    sample->start = now;
}

static void ask_for_perf_sample(struct sampling_context *context, struct sampled_thread *thread)
{
    if (!thread->perf.ring && !thread->lacks_perf && !perf_event_open(&thread->perf, thread->id)) {
        thread->lacks_perf = errno != ESRCH;
        context->perf_failure = thread->lacks_perf ? errno : context->perf_failure;
    }
    if (thread->perf.ring)
        perf_event_arm(&thread->perf);
}

/* Returns false if the thread is running after all. */
static bool look_at_blocked(struct sampled_process *process, struct sampled_thread *thread,
                            char state, bool unwinds)
{
    struct sampling_context *context = process->context;
    struct blocked_call call;
    char text[256];

    proc_access_syscall(context->access, process->pid, thread->id, text, sizeof text);
    thread->sample.name = THREAD_BLOCKED;
    if (!blocked_call_parse(text, &call))
        return !*text || *text == '-';
    thread->sample.name =
        blocked_call_state(&call, state == 'D', process->pid, &context->reading.memory);
    if (!unwinds)
        return true;
    struct native_stack found =
        stack_reader_unwind(&process->reader, call.registers, NULL, 0, thread->is_python);
    thread->sample.flags = found.is_in_driver ? EVENT_IN_DRIVER : 0;
    thread->sample.stack = thread->is_python ? thread->sample.stack : found.stack;
    return true;
}

static void begin_sample(struct sampled_process *process, struct sampled_thread *thread, char state,
                         int64_t now)
{
    struct sampling_context *context = process->context;
    struct stack_reader *reader = &process->reader;
    struct event *sample = &thread->sample;

    *sample = event_make(EVENT_STACK, now, now);
    sample->pid = process->pid;
    sample->track = thread->inner_id;
    sample->name = THREAD_BLOCKED;
    thread->is_python = stack_reader_begin(reader);
    if (thread->is_python)
        sample->stack =
            remote_python_stack(&reader->python, thread->inner_id, now, &context->reading.stacks);
    if (reader->python.support == PYTHON_UNKNOWN)
        context->unknown = reader->python.interpreter;

    /* Python's frames do not show whether it is waiting for a GPU. */
    bool unwinds = !thread->is_python || (sample->stack && reader->map.has_gpu_driver);
    if (state != 'R' &&
        ((thread->is_python && !sample->stack) || look_at_blocked(process, thread, state, unwinds)))
        return;
    sample->name = THREAD_COMPUTING;
    if (unwinds)
        ask_for_perf_sample(context, thread);
}

static struct scheduling read_scheduling(const struct sampled_thread *thread)
{
    struct scheduling scheduling = {0};
    char text[96], *at = text;

    if (file_reread(thread->scheduling_file, text, sizeof text) > 0) {
        scheduling.cpu_time = strtoll(at, &at, 10);
        scheduling.core_wait = strtoll(at, &at, 10);
        scheduling.turns = strtoll(at, &at, 10);
    }
    return scheduling;
}

static void close_thread(struct sampled_process *process, struct sampled_thread *thread,
                         int64_t now)
{
    end_sample(process, thread, now);
    perf_event_close(&thread->perf);
    if (thread->scheduling_file >= 0)
        close(thread->scheduling_file);
}

/* Returns false if the process has called exec. */
static bool sample_thread(struct sampled_process *process, struct sampled_thread *thread,
                          int64_t now)
{
    struct scheduling before = thread->scheduling, after = read_scheduling(thread);
    struct proc_status status;

    if (after.turns > 0 && after.turns == before.turns && after.cpu_time == before.cpu_time &&
        thread_state_is_blocked(thread->sample.name)) {
        if (now - thread->sample.start >= BLOCKED_SAMPLE_MAX)
            end_sample(process, thread, now);
        return true;
    }
    thread->scheduling = after;
    thread->core_wait_owed += before.turns ? MAX(after.core_wait - before.core_wait, 0) : 0;
    end_sample(process, thread, now);
    thread->sample.name = THREAD_UNSAMPLED;
    if (!proc_thread_status(process->pid, thread->id, &status) || !status.image) {
        process->needs_listing = true;
        return true;
    }
    process->needs_listing |= (size_t)status.threads != process->threads.count;
    if (status.image == process->image)
        begin_sample(process, thread, status.state, now);
    return status.image == process->image;
}

static struct sampled_thread open_thread(const struct sampled_process *process, int id)
{
    return (struct sampled_thread){
        id, process->is_in_namespace ? proc_inner_id(process->pid, id) : id,
        .scheduling_file = file_open("/proc/%d/task/%d/schedstat", process->pid, id)};
}

static void list_threads(struct sampled_process *process, int64_t now)
{
    struct pids ids = proc_list_threads(process->pid);
    __typeof__(process->threads) old = process->threads;
    size_t at = 0;

    process->threads = (__typeof__(old)){0};
    FOR_EACH(id, ids.list) {
        while (at < old.count && old.at[at].id < *id)
            close_thread(process, &old.at[at++], now);
        bool is_known = at < old.count && old.at[at].id == *id;
        ARRAY_PUSH(process->threads, is_known ? old.at[at++] : open_thread(process, *id));
    }
    while (at < old.count)
        close_thread(process, &old.at[at++], now);
    free(old.at);
    free(ids.list.at);
    process->needs_listing = false;
}

/* Python's samples need no map, so nothing else would show that it has loaded a driver. */
static void look_for_driver(struct sampled_process *process, int64_t now)
{
    struct stack_reader *reader = &process->reader;

    if (reader->python.support == PYTHON_KNOWN && !reader->map.has_gpu_driver &&
        now - reader->map.read_at >= PYTHON_MAP_PERIOD)
        code_map_refresh(&reader->map);
}

bool sampled_process_sample(struct sampled_process *process, int64_t now)
{
    if (process->needs_listing)
        list_threads(process, now);
    look_for_driver(process, now);
    FOR_EACH(thread, process->threads) {
        if (!sample_thread(process, thread, now))
            return false;
    }
    return process->threads.count > 0;
}

void sampled_process_close(struct sampled_process *process, int64_t now)
{
    FOR_EACH(thread, process->threads)
        close_thread(process, thread, now);
    stack_reader_close(&process->reader);
    free(process->threads.at);
    free(process);
}
