#include "record/sampled_process.h"

#include "record/proc.h"
#include "record/proc_access.h"

#define PYTHON_MAP_PERIOD SECOND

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
    int memory = proc_status(pid, &status) ? proc_access_memory(&context->access, pid) : -1;

    if (memory < 0)
        return NULL;
    struct sampled_process *process = memory_new(sizeof *process);
    *process = (struct sampled_process){context, pid, status.image, proc_inner_id(pid, pid) != pid,
                                        .needs_listing = true};
    stack_reader_open(&process->reader, &context->reading, pid, memory);
    return process;
}

/* Returns false if the process has called exec. */
static bool sample_thread(struct sampled_process *process, struct sampled_thread *thread,
                          int64_t now)
{
    struct proc_status status;

    if (sampled_thread_has_stood_still(thread)) {
        sampled_thread_complete_sample(thread, now);
        return true;
    }
    bool is_alive = proc_thread_status(process->pid, thread->id, &status) && status.image;
    sampled_thread_end_sample(thread, is_alive && status.state == 'R');
    if (!is_alive) {
        process->needs_listing = true;
        return true;
    }
    process->needs_listing |= (size_t)status.threads != process->threads.count;
    if (status.image == process->image)
        sampled_thread_begin_sample(thread, status.state, now);
    return status.image == process->image;
}

static struct sampled_thread open_thread(struct sampled_process *process, int id)
{
    return sampled_thread_open(process->context, &process->reader, id,
                               process->is_in_namespace ? proc_inner_id(process->pid, id) : id);
}

static void list_threads(struct sampled_process *process, int64_t now)
{
    struct pids ids = proc_list_threads(process->pid);
    __typeof__(process->threads) old = process->threads;
    size_t at = 0;

    process->threads = (__typeof__(old)){0};
    FOR_EACH(id, ids.list) {
        while (at < old.count && old.at[at].id < *id)
            sampled_thread_close(&old.at[at++], now);
        bool is_known = at < old.count && old.at[at].id == *id;
        ARRAY_PUSH(process->threads, is_known ? old.at[at++] : open_thread(process, *id));
    }
    while (at < old.count)
        sampled_thread_close(&old.at[at++], now);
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
        sampled_thread_close(thread, now);
    stack_reader_close(&process->reader);
    free(process->threads.at);
    free(process);
}
