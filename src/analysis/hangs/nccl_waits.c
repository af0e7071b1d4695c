#include "analysis/hangs/nccl_waits.h"

#include "analysis/hangs/standings.h"
#include "base/text.h"

static const struct channel *channel_of(const struct standstill *standstill, int rank,
                                        unsigned flags, int32_t communicator, int32_t peer)
{
    static const struct channel unused;
    const struct channel *channel = process_progress_find_channel(
        standstill->ranks.at[rank].process, channel_key(true, flags, communicator, peer));

    return channel ? channel : &unused;
}

/* NULL if it has not been made, or is no longer remembered. */
static const struct nccl_call *find_call(const struct channel *channel, int32_t sequence)
{
    size_t place = (size_t)sequence % RECENT_CALLS;

    return place < channel->recent.count && channel->recent.at[place].name &&
                   channel->recent.at[place].sequence == sequence
               ? &channel->recent.at[place]
               : NULL;
}

static uint64_t signature_of(const struct nccl_call *call)
{
    return map_mix(map_mix(text_hash(1, call->name), (uint64_t)call->bytes), (uint32_t)call->root);
}

static void add_wait(struct standstill *standstill, int number, uint32_t node,
                     struct operation call)
{
    struct standing_rank *rank = &standstill->ranks.at[number];
    int64_t since;

    if (rank->standing == STANDING_DEAD || !standings_is_quiet(rank, &since))
        return;
    rank->since = rank->standing == STANDING_WAITING ? rank->since : since;
    rank->standing = STANDING_WAITING;
    standstill_add_wait(standstill, number, node, (struct reason){call, call, true});
}

static struct operation describe(const struct channel *channel, const struct nccl_call *call)
{
    return (struct operation){call ? call->name : "an NCCL collective",
                              call ? call->stack : 0,
                              .flags = channel->flags,
                              .is_call = true,
                              .peer = call ? call->root : -1,
                              .tag = -1,
                              .communicator = channel->communicator,
                              .sequence = call ? call->sequence : -1,
                              .bytes = call ? call->bytes : -1};
}

static bool do_calls_differ(const struct standstill *standstill, const struct members *members,
                            int32_t communicator, int32_t sequence)
{
    const struct nccl_call *first = NULL;

    FOR_EACH(rank, members->ranks) {
        const struct nccl_call *call =
            find_call(channel_of(standstill, *rank, EVENT_COLLECTIVE, communicator, 0), sequence);
        if (call && first && signature_of(call) != signature_of(first))
            return true;
        first = first ? first : call;
    }
    return false;
}

/* The first collective that not every rank has queued alike. */
static int32_t find_blocked(const struct standstill *standstill, const struct members *members,
                            const struct channel *any)
{
    int32_t fewest = any->ranks > (int64_t)members->ranks.count ? 0 : INT32_MAX - 1;

    FOR_EACH(rank, members->ranks)
        fewest =
            MIN(fewest,
                channel_of(standstill, *rank, EVENT_COLLECTIVE, any->communicator, 0)->sequence);
    for (int32_t sequence = MAX(fewest - RECENT_CALLS + 1, 1); sequence <= fewest; sequence++) {
        if (do_calls_differ(standstill, members, any->communicator, sequence))
            return sequence;
    }
    return fewest + 1;
}

/* Returns the node for the ranks that have not queued a call like this one, or 0 if all have. */
static uint32_t find_missing(struct standstill *standstill, const struct channel *own,
                             int32_t sequence, struct map *sizes)
{
    const struct nccl_call *call = find_call(own, sequence);
    size_t edges = standstill->graph.edges.count;
    bool is_new;
    uint32_t set = standstill_get_set(
        standstill, map_mix(call ? signature_of(call) : 0, (uint32_t)own->communicator), &is_new);

    if (!is_new)
        return *map_get_or_add(sizes, set) ? set : 0;
    FOR_EACH(rank, standstill_members(standstill, true, own->communicator)->ranks) {
        const struct channel *other =
            channel_of(standstill, *rank, EVENT_COLLECTIVE, own->communicator, 0);
        const struct nccl_call *theirs = find_call(other, sequence);
        if (other->sequence < sequence ||
            (call && theirs && signature_of(theirs) != signature_of(call)))
            standstill_add_member(standstill, set, *rank);
    }
    standstill_add_strangers(standstill, set, true, own->communicator, own->ranks);
    *map_get_or_add(sizes, set) = (int64_t)(standstill->graph.edges.count - edges);
    return standstill->graph.edges.count > edges ? set : 0;
}

static void add_collective_waits(struct standstill *standstill, const struct channel *any)
{
    const struct members *members = standstill_members(standstill, true, any->communicator);
    int32_t sequence = find_blocked(standstill, members, any);
    struct map sizes = {0};

    FOR_EACH(rank, members->ranks) {
        const struct channel *own =
            channel_of(standstill, *rank, EVENT_COLLECTIVE, any->communicator, 0);
        uint32_t missing =
            own->sequence >= sequence ? find_missing(standstill, own, sequence, &sizes) : 0;
        if (missing)
            add_wait(standstill, *rank, missing, describe(own, find_call(own, sequence)));
    }
    map_free(&sizes);
}

/* `ranks` has the job's ranks, by communicator and rank in it. */
static void add_message_wait(struct standstill *standstill, int rank, const struct channel *own,
                             const struct map *ranks)
{
    int32_t communicator = own->communicator;
    int32_t own_rank = channel_of(standstill, rank, EVENT_COLLECTIVE, communicator, 0)->own_rank;
    const int64_t *peer = map_find(ranks, map_key(communicator, own->peer));

    if (!peer || own_rank < 0 || own->recent.count == 0)
        return;
    const struct channel *other =
        channel_of(standstill, (int)*peer, own->flags ^ (EVENT_SENDS | EVENT_RECEIVES),
                   communicator, own_rank);
    struct operation message = describe(own, own->recent.at);
    message.peer = (int32_t)*peer;
    if (own->sequence > other->sequence)
        add_wait(standstill, rank, (uint32_t)*peer, message);
}

static void add_waits_of(struct standstill *standstill, int number, const struct map *ranks)
{
    struct standing_rank *rank = &standstill->ranks.at[number];

    FOR_EACH(channel, rank->process->channels) {
        if (channel->is_nccl && channel->flags != EVENT_COLLECTIVE)
            add_message_wait(standstill, number, channel, ranks);
        else if (channel->is_nccl &&
                 standstill_members(standstill, true, channel->communicator)->ranks.at[0] == number)
            add_collective_waits(standstill, channel);
    }
    if (rank->process->nccl_init.name) {
        add_wait(standstill, number, standstill->everyone, rank->process->nccl_init);
        rank->is_doubtful = true;
    }
}

/* Nothing shows that queued work never ran, except that the job did not succeed. */
void nccl_waits_add(struct standstill *standstill)
{
    struct map ranks = {0};

    for (int number = 0; (size_t)number < standstill->ranks.count; number++) {
        const struct process_progress *process = standstill->ranks.at[number].process;
        for (size_t i = 0; process && i < process->channels.count; i++) {
            const struct channel *channel = &process->channels.at[i];
            if (channel->is_nccl && channel->flags == EVENT_COLLECTIVE && channel->own_rank >= 0)
                *map_get_or_add(&ranks, map_key(channel->communicator, channel->own_rank)) = number;
        }
    }
    for (int number = 0; (size_t)number < standstill->ranks.count; number++) {
        if (standstill->ranks.at[number].process && !standstill->has_succeeded)
            add_waits_of(standstill, number, &ranks);
    }
    map_free(&ranks);
}
