#include "analysis/hangs/standings.h"

#include "analysis/source_line.h"
#include "base/text.h"

#define LONGEST_PATIENCE (5 * MINUTE)
/* On a shared file system, another host's file may be this far behind. */
#define FILE_DELAY (30 * SECOND)

/* A rank that has paused for long before, and then gone on, may well do so again. */
static int64_t patience_for(struct work_until work)
{
    return MAX(2 * MIN(work.longest_pause, LONGEST_PATIENCE / 2), SHORTEST_HANG);
}

bool standings_is_quiet(const struct standing_rank *rank, int64_t *since)
{
    const struct process_progress *process = rank->process;
    struct work_until work = process_progress_work(process, &process->traced);

    *since = work.last;
    return process->sampled - work.last >= patience_for(work);
}

/* It may wait for a file system or another job, and for no rank of this one. */
static bool needs_no_rank(const char *name)
{
    bool is_collective_io = strstr(name, "_all") || strstr(name, "_ordered") ||
                            strstr(name, "_set_") || strstr(name, "_open") ||
                            strstr(name, "_close");

    return text_after(name, "MPI_File_")
               ? !is_collective_io
               : text_after(name, "MPI_Comm_spawn") || text_equal(name, "MPI_Comm_accept") ||
                     text_equal(name, "MPI_Comm_connect") || text_equal(name, "MPI_Comm_join");
}

/* Of several threads' calls, the one that began last. NULL if one of them needs no other rank. */
static const struct operation *find_call(const struct process_progress *process)
{
    const struct operation *latest = NULL;

    FOR_EACH(call, process->pending) {
        if (call->is_call && needs_no_rank(call->name))
            return NULL;
        if (call->is_call && (!latest || call->start > latest->start))
            latest = call;
    }
    return latest;
}

/* A rank may get as far as MPI_Finalize while it is being killed. */
static bool is_in_call(const struct process_progress *process)
{
    const struct operation *call = find_call(process);

    return process_progress_is_in_call(process) &&
           !(call && process->ended && process->ended - call->start <= DYING_TIME &&
             process_progress_work(process, &process->any).last < call->start - DYING_TIME);
}

static void decide_in_call(struct standing_rank *rank)
{
    const struct process_progress *process = rank->process;
    const struct operation *call = find_call(process);
    int64_t worked = MAX(MAX(process->own_code_ran, rank->helpers_worked),
                         process_progress_work(process, &process->traced).last);
    int64_t since = call ? MAX(call->start, worked - SECOND) : process->observed;
    bool waits = process->observed - since >= SHORTEST_HANG;

    rank->is_in_long_call = call && process->observed - call->start >= SHORTEST_HANG;
    rank->standing = waits ? STANDING_WAITING : STANDING_WORKING;
    rank->call = waits ? call : NULL;
    rank->since = waits ? since : process->observed;
}

/* A server may wait for requests for any time, while its other ranks wait for it. */
static bool is_serving(const struct standing_rank *rank)
{
    struct stack_frame frame;

    for (uint32_t stack = rank->process->rest.stack; stack; stack = frame.caller) {
        frame = stacks_get(&rank->file->stacks, stack);
        if (source_line_traits(&frame) & FRAME_SERVES)
            return true;
    }
    return false;
}

static void decide_by_samples(struct standing_rank *rank)
{
    const struct process_progress *process = rank->process;
    struct work_until work = process_progress_work(process, &process->any);

    rank->since = MAX(work.last, rank->helpers_worked);
    if (process->sampled - rank->since >= patience_for(work) && !is_serving(rank))
        rank->standing = STANDING_STUCK;
    else if (rank->until - process->sampled <= DYING_TIME)
        rank->standing = STANDING_WORKING;
}

/* With no stack samples, a rank that has a recording of its own still has its use of CPUs. */
static void decide_by_cpu(struct standing_rank *rank)
{
    const struct file_progress *file = rank->file;
    struct work_until work = {0};

    if (rank->process)
        work = process_progress_work(rank->process, &rank->process->traced);
    rank->since = work.last;
    if (file->job.rank < 0 || !file->cpu_sampled)
        return;
    rank->since = MAX(work.last, file->cpu_used);
    rank->standing =
        file->cpu_sampled - rank->since >= patience_for(work) ? STANDING_STUCK : STANDING_WORKING;
}

/* When a job is killed, some ranks may outlast others by half a minute. So a rank's death is the
 * cause only if the others have waited for longer after it than before. */
static void decide_deaths(struct standstill *standstill)
{
    const struct standing_rank *last = NULL;

    FOR_EACH(rank, standstill->ranks)
        last = rank->file && (!last || rank->until > last->until) ? rank : last;
    FOR_EACH(rank, standstill->ranks) {
        int64_t outlived = rank->file && last ? last->until - rank->until : 0;
        if (outlived < SHORTEST_HANG || outlived <= rank->until - rank->since)
            continue;
        bool may_be_delayed = !rank->ended && !last->ended && outlived < FILE_DELAY &&
                              !text_equal(rank->file->job.host, last->file->job.host);
        rank->standing = may_be_delayed ? STANDING_UNKNOWN : STANDING_DEAD;
        rank->since = rank->until;
        rank->call = NULL;
    }
}

bool standings_only_listens(const struct standing_rank *rank)
{
    const struct process_progress *process = rank->process;

    if (!rank->call || process->rest.time < process->observed - DYING_TIME ||
        process->rest.state == THREAD_LOCK)
        return false;
    FOR_EACH(call, process->pending) {
        if (call->is_call && call->thread == process->main_thread)
            return false;
    }
    return true;
}

void standings_decide(struct standstill *standstill)
{
    FOR_EACH(rank, standstill->ranks) {
        if (rank->process && is_in_call(rank->process))
            decide_in_call(rank);
        else if (rank->process && rank->process->sampled)
            decide_by_samples(rank);
        else if (rank->file)
            decide_by_cpu(rank);
        if (rank->standing == STANDING_UNKNOWN)
            rank->since = rank->until;
    }
    decide_deaths(standstill);
}
