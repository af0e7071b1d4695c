#include "analysis/hangs/standstill.h"

enum { RANKS_MAX = 1 << 20 };

static int rank_of(const struct file_progress *file, const struct process_progress *process)
{
    int rank = process->rank >= 0 ? process->rank : file->job.rank;
    return rank < RANKS_MAX ? rank : -1;
}

/* Before MPI has started, a rank's last process to begin is the likeliest to be its program. */
static bool is_likelier(const struct process_progress *process,
                        const struct process_progress *other)
{
    if (!other || process->first_call != other->first_call)
        return !other || process->first_call > other->first_call;
    return !process->rest.stack != !other->rest.stack ? process->rest.stack
                                                      : process->pid > other->pid;
}

static void choose_processes(struct standstill *standstill, const struct file_progress *file)
{
    int last = MIN(MAX(file->job.ranks, file->job.rank + 1), RANKS_MAX) - 1;

    if (last >= 0)
        ARRAY_EXTEND(standstill->ranks, last);
    if (file->job.rank >= 0 && file->job.rank <= last && !standstill->ranks.at[file->job.rank].file)
        standstill->ranks.at[file->job.rank].file = file;
    FOR_EACH(process, file->processes) {
        int number = rank_of(file, process);
        if (number < 0)
            continue;
        ARRAY_EXTEND(standstill->ranks, number);
        struct standing_rank *rank = &standstill->ranks.at[number];
        if (is_likelier(process, rank->process))
            *rank = (struct standing_rank){.file = file, .process = process};
    }
}

/* A process with no rank may be any rank's child. Returns false if a rank has a twin. */
static bool add_helpers(struct standstill *standstill, const struct file_progress *file)
{
    int64_t unranked_worked = 0;

    FOR_EACH(process, file->processes) {
        if (rank_of(file, process) < 0)
            unranked_worked = MAX(unranked_worked, process->any.all.last);
    }
    FOR_EACH(process, file->processes) {
        int number = rank_of(file, process);
        struct standing_rank *rank = number < 0 ? NULL : &standstill->ranks.at[number];
        if (!rank)
            continue;
        if (process != rank->process && process->first_call &&
            MAX(process->call.time, process->observed) > rank->process->first_call)
            return false;
        int64_t worked = process == rank->process ? unranked_worked : process->any.all.last;
        rank->helpers_worked = MAX(rank->helpers_worked, worked);
    }
    return true;
}

static void find_end(struct standing_rank *rank)
{
    const struct job *job = &rank->file->job;
    const struct process_progress *process = rank->process;

    rank->ended = process ? process->ended : 0;
    if (!rank->ended && job->rank >= 0 && job->command_end > 0 && job->exit_code >= 0)
        rank->ended = job->command_end;
    rank->until = rank->ended ? rank->ended : MAX(rank->file->sampled, process ? process->seen : 0);
    /* A launcher wakes to end the job. */
    if (rank->ended && rank->helpers_worked > rank->ended - DYING_TIME)
        rank->helpers_worked = 0;
}

static void add_membership(struct standstill *standstill, const struct channel *channel, int rank)
{
    int64_t *place =
        map_get_or_add(&standstill->members_by_key,
                       channel_key(channel->is_nccl, EVENT_COLLECTIVE, channel->communicator, 0));

    if (*place == 0) {
        ARRAY_PUSH(standstill->members, (struct members){0});
        *place = (int64_t)standstill->members.count;
    }
    __auto_type ranks = &standstill->members.at[*place - 1].ranks;
    if (ranks->count == 0 || ranks->at[ranks->count - 1] != rank)
        ARRAY_PUSH(*ranks, rank);
}

static void add_memberships(struct standstill *standstill, const struct process_progress *process,
                            int rank)
{
    FOR_EACH(channel, process->channels)
        add_membership(standstill, channel, rank);
    FOR_EACH(operation, process->pending) {
        if (operation->flags)
            add_membership(standstill, &(struct channel){.communicator = operation->communicator},
                           rank);
    }
}

bool standstill_gather(struct standstill *standstill, const struct file_progress *const *files,
                       size_t count)
{
    *standstill = (struct standstill){.has_succeeded = true};
    for (size_t i = 0; i < count; i++) {
        choose_processes(standstill, files[i]);
        standstill->has_succeeded &= files[i]->job.exit_code == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (!add_helpers(standstill, files[i]))
            return false;
    }
    standstill->everyone = (uint32_t)standstill->ranks.count;
    standstill->graph.nodes = standstill->everyone + 1;
    for (int number = 0; (size_t)number < standstill->ranks.count; number++) {
        struct standing_rank *rank = &standstill->ranks.at[number];
        standstill_add_member(standstill, standstill->everyone, number);
        if (rank->file)
            find_end(rank);
        if (rank->process)
            add_memberships(standstill, rank->process, number);
    }
    return standstill->ranks.count > 1;
}

const struct members *standstill_members(const struct standstill *standstill, bool is_nccl,
                                         int32_t communicator)
{
    static const struct members nobody;
    const int64_t *place = map_find(&standstill->members_by_key,
                                    channel_key(is_nccl, EVENT_COLLECTIVE, communicator, 0));

    return place ? &standstill->members.at[*place - 1] : &nobody;
}

uint32_t standstill_get_set(struct standstill *standstill, uint64_t key, bool *is_new)
{
    int64_t *node = map_get_or_add(&standstill->sets, key);

    *is_new = *node == 0;
    if (*is_new)
        *node = standstill->graph.nodes++;
    return (uint32_t)*node;
}

void standstill_add_member(struct standstill *standstill, uint32_t set, int rank)
{
    wait_graph_add_edge(&standstill->graph, (struct wait_edge){set, (uint32_t)rank, 0});
}

/* The members are in order. */
void standstill_add_strangers(struct standstill *standstill, uint32_t set, bool is_nccl,
                              int32_t communicator, int32_t size)
{
    const struct members *members = standstill_members(standstill, is_nccl, communicator);
    size_t next = 0;

    if (size <= (int64_t)members->ranks.count || standstill->graph.overflowed)
        return;
    for (int rank = 0; (size_t)rank < standstill->ranks.count; rank++) {
        if (next < members->ranks.count && members->ranks.at[next] == rank)
            next++;
        else
            standstill_add_member(standstill, set, rank);
    }
}

void standstill_add_wait(struct standstill *standstill, int rank, uint32_t node,
                         struct reason reason)
{
    if (standstill->graph.overflowed)
        return;
    wait_graph_add_edge(
        &standstill->graph,
        (struct wait_edge){(uint32_t)rank, node, (uint32_t)standstill->reasons.count});
    ARRAY_PUSH(standstill->reasons, reason);
}

void standstill_free(struct standstill *standstill)
{
    FOR_EACH(members, standstill->members)
        free(members->ranks.at);
    free(standstill->members.at);
    free(standstill->ranks.at);
    free(standstill->reasons.at);
    map_free(&standstill->sets);
    map_free(&standstill->members_by_key);
    wait_graph_free(&standstill->graph);
}
