#include "analysis/hangs/file_progress.h"

#include "analysis/hangs/process_samples.h"
#include "analysis/source_line.h"
#include "base/library.h"
#include "base/text.h"
#include "model/arguments.h"

#define USED_CORES 0.05
#define FORGOTTEN_AFTER MINUTE /* a process that never communicated, and is no longer seen */

enum { PROCESSES_MAX = 1 << 16, NAME_BYTES_MAX = 1 << 16, SPARE_STACK_BYTES = 1 << 17 };

/* What a batch's names and stacks come to. Each is worked out once for the batch. */
struct batch_name {
    bool is_known;
    enum call_class class;
    enum thread_state state;
    const char *kept; /* or NULL, until it is needed */
};

struct batch_stack {
    uint32_t kept;
    enum stack_class class;
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    if (fact->kind == FACT_JOB)
        ((struct file_progress *)sink)->job = fact->job;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct file_progress *file = (struct file_progress *)sink;
    int column = samples_column(samples, METRIC_JOB_CPU);

    file->sampled = MAX(file->sampled, samples->time[samples->rows - 1]);
    for (size_t row = 0; column >= 0 && row < samples->rows; row++) {
        int64_t cores = samples->value[row * samples->width + (size_t)column];
        if (cores == UNKNOWN)
            continue;
        if (!file->cpu_sampled || metric_in_units(METRIC_JOB_CPU, (double)cores) >= USED_CORES)
            file->cpu_used = samples->time[row];
        file->cpu_sampled = samples->time[row];
    }
}

/* NULL if there are too many. */
static struct process_progress *find_process(struct file_progress *file, int pid)
{
    const int64_t *place = map_find(&file->by_pid, (uint32_t)pid);

    if (place || file->processes.count == PROCESSES_MAX)
        return place ? &file->processes.at[*place] : NULL;
    *map_get_or_add(&file->by_pid, (uint32_t)pid) = (int64_t)file->processes.count;
    ARRAY_PUSH(file->processes,
               (struct process_progress){.pid = pid, .rank = -1, .main_thread = pid});
    return &file->processes.at[file->processes.count - 1];
}

static inline void read_name(struct file_progress *file, const struct events *events,
                             struct progress_event *more)
{
    const struct event *event = more->event;
    struct batch_name *name = &file->batch_names.at[event->name];
    const char *text = events->names[event->name];

    if (!name->is_known)
        *name = (struct batch_name){true, process_progress_classify(text), thread_state_named(text),
                                    NULL};
    if (!name->kept && (event_details(event) == DETAILS_MPI || name->class == CALL_NCCL_INIT)) {
        uint32_t number = names_add_cut(
            &file->names, file->names.bytes < NAME_BYTES_MAX ? text : "NCCL:(other)", 64);
        name->kept = file->names.list.at[number];
    }
    more->name = name->kept;
    more->class = name->class;
    more->state = name->state;
}

static bool only_waits(const struct stack_frame *frame)
{
    return library_is_mpi(frame->file) || library_is_probe(frame->file) ||
           (library_is_c(frame->file) &&
            (strstr(frame->function, "sleep") || strstr(frame->function, "sched_yield")));
}

static enum stack_class classify_stack(const struct stack_table *stacks, uint32_t stack)
{
    bool is_called_back = false; /* as a threaded numerical library is, by OpenMP */

    for (struct stack_frame frame; stack; stack = frame.caller) {
        frame = stacks_get(stacks, stack);
        if (source_line_origin(&frame) <= CODE_PACKAGE)
            return STACK_WORKS;
        if (only_waits(&frame) || (library_is_openmp(frame.file) && !is_called_back))
            return STACK_IDLES;
        is_called_back |= !library_is_c(frame.file);
    }
    return STACK_IDLES;
}

static inline void read_stack(struct file_progress *file, const struct events *events,
                              const struct process_progress *process, struct progress_event *more)
{
    const struct event *event = more->event;
    bool is_sample = event->kind == EVENT_STACK;

    ARRAY_EXTEND(file->batch_stacks, event->stack);
    struct batch_stack *stack = &file->batch_stacks.at[event->stack];
    if (!stack->kept && (!is_sample || event->track == process->main_thread))
        stack->kept = stacks_copy(&file->stacks, events->stacks, event->stack);
    if (is_sample && !stack->class &&
        (event->flags & EVENT_IN_DRIVER || process_progress_is_in_call(process)))
        stack->class = classify_stack(events->stacks, event->stack);
    more->stack = stack->kept;
    more->stack_class = stack->class;
}

static void read_arguments(struct argument_list list, struct progress_event *more)
{
    more->waited = arguments_find_count(list, ARGUMENT_WAITED);
    more->group_size = arguments_find_count(list, ARGUMENT_GROUP_SIZE);
    more->is_awaited = arguments_find_count(list, ARGUMENT_AWAITED) > 0;
}

static void prune_processes(struct file_progress *file)
{
    int64_t now = 0;
    size_t kept = 0;

    FOR_EACH(process, file->processes)
        now = MAX(now, process->seen);
    map_clear(&file->by_pid);
    FOR_EACH(process, file->processes) {
        if (!process->first_call && now - process->seen > FORGOTTEN_AFTER) {
            process_progress_free(process);
            continue;
        }
        *map_get_or_add(&file->by_pid, (uint32_t)process->pid) = (int64_t)kept;
        file->processes.at[kept++] = *process;
    }
    file->processes.count = file->kept_processes = kept;
}

static uint32_t copy_stack(void *tables, uint32_t stack)
{
    struct stack_table *from = tables, *to = from + 1;
    return stacks_copy(to, from, stack);
}

static void prune_stacks(struct file_progress *file)
{
    struct stack_table old_and_new[2] = {file->stacks};

    FOR_EACH(process, file->processes)
        process_progress_renumber_stacks(process, copy_stack, old_and_new);
    stacks_free(&old_and_new[0]);
    file->stacks = old_and_new[1];
    file->kept_stack_bytes = stacks_size(&file->stacks);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct file_progress *file = (struct file_progress *)sink;
    struct process_progress *process = NULL;

    ARRAY_RESERVE(file->batch_names, events->name_count);
    memset(file->batch_names.at, 0, events->name_count * sizeof *file->batch_names.at);
    FOR_EACH(stack, file->batch_stacks)
        *stack = (struct batch_stack){0};
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        struct progress_event more = {.event = event};
        if (event->kind == EVENT_API) /* A watchdog makes these while all else stands still. */
            continue;
        process = process && process->pid == event->pid ? process : find_process(file, event->pid);
        if (!process)
            continue;
        process->rank = event->rank >= 0 ? event->rank : process->rank;
        if (!event_is_on_gpu(event))
            read_name(file, events, &more);
        if (event->stack)
            read_stack(file, events, process, &more);
        if (event->kind == EVENT_NCCL || event->kind == EVENT_PENDING)
            read_arguments(arguments_get(events->arguments, event->arguments), &more);
        process_progress_add(process, &more);
        if (event->kind == EVENT_STACK)
            process_samples_add(process, &more);
    }
    if (file->processes.count > 2 * file->kept_processes + 64)
        prune_processes(file);
    if (stacks_size(&file->stacks) > 2 * file->kept_stack_bytes + SPARE_STACK_BYTES)
        prune_stacks(file);
}

struct file_progress *file_progress_new(const struct job *job, int64_t run)
{
    struct file_progress *file = memory_new(sizeof *file);

    file->sink = (struct sink){.fact = take_fact, .samples = take_samples, .events = take_events};
    file->job = *job;
    file->run = run;
    return file;
}

void file_progress_restart(struct file_progress *file)
{
    FOR_EACH(process, file->processes)
        process_progress_free(process);
    file->processes.count = file->kept_processes = 0;
    map_clear(&file->by_pid);
}

void file_progress_free(struct file_progress *file)
{
    file_progress_restart(file);
    free(file->processes.at);
    stacks_free(&file->stacks);
    names_free(&file->names);
    map_free(&file->by_pid);
    free(file->batch_names.at);
    free(file->batch_stacks.at);
    free(file);
}
