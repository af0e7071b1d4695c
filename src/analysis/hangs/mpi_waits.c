#include "analysis/hangs/mpi_waits.h"

#include "base/text.h"

#define SLOWEST_RATE 1e6 /* bytes a second */

struct finder {
    struct standstill *standstill;
    /* What living ranks have posted: each envelope, with and without its source and its tag. The
     * value is a send's bytes, or -1 if those are unknown. */
    struct map posted;
    struct map missing; /* how many ranks each collective's set has */
};

static uint64_t envelope_of(unsigned side, int32_t communicator, int from, int to, int tag)
{
    return map_mix(map_mix(map_mix(side, (uint32_t)communicator), map_key(to, from)),
                   (uint32_t)tag);
}

static void post(struct finder *finder, int rank, const struct operation *message)
{
    int32_t communicator = message->communicator;

    if (message->flags & EVENT_RECEIVES)
        map_get_or_add(&finder->posted, envelope_of(EVENT_RECEIVES, communicator, message->peer,
                                                    rank, message->tag));
    for (int wild = 0; message->flags & EVENT_SENDS && wild < 4; wild++) {
        int64_t *bytes = map_get_or_add(&finder->posted,
                                        envelope_of(EVENT_SENDS, communicator, wild & 1 ? -1 : rank,
                                                    message->peer, wild & 2 ? -1 : message->tag));
        *bytes = *bytes < 0 || message->bytes < 0 ? -1 : MAX(*bytes, message->bytes);
    }
}

/* Whether the other end has been posted. If so, sets the message's bytes, or -1. */
static bool is_matched(const struct finder *finder, int rank, const struct operation *message,
                       int64_t *bytes)
{
    int32_t communicator = message->communicator;

    if (message->flags & EVENT_RECEIVES) {
        const int64_t *sent =
            map_find(&finder->posted,
                     envelope_of(EVENT_SENDS, communicator, message->peer, rank, message->tag));
        *bytes = sent ? *sent : 0;
        return sent != NULL;
    }
    *bytes = message->bytes;
    for (int wild = 0; wild < 4; wild++) {
        if (map_find(&finder->posted,
                     envelope_of(EVENT_RECEIVES, communicator, wild & 1 ? -1 : rank, message->peer,
                                 wild & 2 ? -1 : message->tag)))
            return true;
    }
    return false;
}

static bool is_alive_in_call(const struct standing_rank *rank)
{
    return rank->process && rank->standing != STANDING_DEAD &&
           process_progress_is_in_call(rank->process);
}

static bool is_same_collective(const struct operation *a, const struct operation *b)
{
    return a->communicator == b->communicator && a->tag == b->tag && a->peer == b->peer &&
           text_equal(a->name, b->name);
}

/* A rank can leave a large collective long before the others do. */
static bool has_entered(const struct standing_rank *rank, const struct operation *collective)
{
    for (size_t i = 0; is_alive_in_call(rank) && i < rank->process->pending.count; i++) {
        if (is_same_collective(&rank->process->pending.at[i], collective))
            return true;
    }
    const struct channel *done = process_progress_find_channel(
        rank->process, channel_key(false, EVENT_COLLECTIVE, collective->communicator, 0));
    if (!done || (collective->flags & EVENT_SYNCHRONIZES && collective->is_call))
        return done && done->sequence >= collective->sequence;
    return done->number > collective->tag ||
           (done->number == collective->tag && done->numbered_name &&
            text_equal(done->numbered_name, collective->name));
}

/* MPI_Init and MPI_Finalize have no communicator. */
static bool has_entered_start_or_end(const struct standing_rank *rank, const char *name)
{
    const struct process_progress *process = rank->process;
    bool is_end = text_equal(name, "MPI_Finalize");

    for (size_t i = 0; is_alive_in_call(rank) && i < process->pending.count; i++) {
        if (text_after(process->pending.at[i].name, is_end ? name : "MPI_Init"))
            return true;
    }
    return process && (is_end ? process->has_finalized : process->call.time != 0);
}

static void add_missing(struct standstill *standstill, uint32_t set,
                        const struct operation *collective)
{
    if (standstill->graph.overflowed)
        return;
    if (!collective->flags) {
        for (int rank = 0; (size_t)rank < standstill->ranks.count; rank++) {
            if (!has_entered_start_or_end(&standstill->ranks.at[rank], collective->name))
                standstill_add_member(standstill, set, rank);
        }
        return;
    }
    FOR_EACH(rank, standstill_members(standstill, false, collective->communicator)->ranks) {
        if (!has_entered(&standstill->ranks.at[*rank], collective))
            standstill_add_member(standstill, set, *rank);
    }
    standstill_add_strangers(standstill, set, false, collective->communicator, collective->ranks);
}

/* Returns the node for the ranks that have not come, or 0 if all have. */
static uint32_t find_missing(struct finder *finder, const struct operation *collective)
{
    struct standstill *standstill = finder->standstill;
    uint64_t key = map_mix(map_mix(text_hash(0, collective->name), (uint32_t)collective->peer),
                           map_key(collective->communicator, collective->tag));
    size_t edges = standstill->graph.edges.count;
    bool is_new;
    uint32_t set = standstill_get_set(standstill, key, &is_new);

    if (is_new) {
        add_missing(standstill, set, collective);
        *map_get_or_add(&finder->missing, set) = (int64_t)(standstill->graph.edges.count - edges);
    }
    return *map_get_or_add(&finder->missing, set) > 0 ? set : 0;
}

static uint32_t find_any_sender(struct standstill *standstill, const struct operation *receive)
{
    bool is_new;
    uint32_t set = standstill_get_set(
        standstill, map_mix(EVENT_RECEIVES, (uint32_t)receive->communicator), &is_new);

    if (!is_new)
        return set;
    FOR_EACH(rank, standstill_members(standstill, false, receive->communicator)->ranks)
        standstill_add_member(standstill, set, *rank);
    standstill_add_strangers(standstill, set, false, receive->communicator, receive->ranks);
    return set;
}

static bool is_start_or_end(const char *name)
{
    return text_after(name, "MPI_Init") || text_equal(name, "MPI_Finalize");
}

static bool is_awaited_in(const struct operation *transfer, const struct operation *call)
{
    return transfer->thread == call->thread && transfer->is_awaited &&
           (transfer->flags || is_start_or_end(transfer->name));
}

static int64_t count_of(const struct map *messages, int peer)
{
    const int64_t *count = map_find(messages, (uint32_t)peer);
    return count ? *count : 0;
}

/* A receive is incomplete for certain if its peer has sent nothing that the rank has not taken. */
static bool is_surely_incomplete(const struct finder *finder, int number,
                                 const struct operation *message)
{
    const struct standing_rank *ranks = finder->standstill->ranks.at;
    int64_t bytes;

    return message->flags & EVENT_RECEIVES && message->peer >= 0 &&
           (size_t)message->peer < finder->standstill->ranks.count &&
           ranks[message->peer].process && !is_matched(finder, number, message, &bytes) &&
           count_of(&ranks[message->peer].process->sent, number) <=
               count_of(&ranks[number].process->received, message->peer);
}

/* Whether the call needs all its messages, and one of them is sure not to have come. The others
 * then say nothing, since they may have completed. */
static bool lacks_a_message(const struct finder *finder, int number, const struct operation *call)
{
    if (!strstr(call->name, "all") && !text_after(call->name, "MPI_Sendrecv"))
        return false;
    FOR_EACH(message, finder->standstill->ranks.at[number].process->pending) {
        if (is_awaited_in(message, call) && is_surely_incomplete(finder, number, message))
            return true;
    }
    return false;
}

/* A request that has completed is still listed until its call returns, so a matched message is
 * taken to be under way only for as long as its bytes could need. */
static void add_waits_in(struct finder *finder, int number, const struct operation *call)
{
    struct standstill *standstill = finder->standstill;
    struct standing_rank *rank = &standstill->ranks.at[number];
    bool lacks_one = lacks_a_message(finder, number, call);
    size_t known = 0;
    double moving = 0;

    FOR_EACH(transfer, rank->process->pending) {
        bool is_collective = transfer->flags & EVENT_COLLECTIVE || is_start_or_end(transfer->name);
        if (!is_awaited_in(transfer, call) ||
            (lacks_one && !is_collective && !is_surely_incomplete(finder, number, transfer)))
            continue;
        known++;
        struct reason reason = {*call, *transfer, false};
        uint32_t missing = is_collective ? find_missing(finder, transfer) : 0;
        int64_t bytes = -1;
        if (missing) {
            standstill_add_wait(standstill, number, missing, reason);
        } else if (is_collective || is_matched(finder, number, transfer, &bytes)) {
            rank->is_doubtful |= bytes < 0;
            moving += (double)bytes;
        } else if (transfer->peer < 0 && transfer->flags & EVENT_RECEIVES) {
            standstill_add_wait(standstill, number, find_any_sender(standstill, transfer), reason);
        } else if (transfer->peer >= 0 && (size_t)transfer->peer < standstill->ranks.count) {
            standstill_add_wait(standstill, number, (uint32_t)transfer->peer, reason);
        } else {
            rank->is_doubtful = true;
        }
    }
    if (known == 0)
        standstill_add_wait(standstill, number, standstill->everyone,
                            (struct reason){*call, *call, false});
    rank->is_doubtful |=
        known == 0 || moving / SLOWEST_RATE > clock_seconds(rank->process->observed - call->start);
}

void mpi_waits_add(struct standstill *standstill)
{
    struct finder finder = {.standstill = standstill};

    for (int number = 0; (size_t)number < standstill->ranks.count; number++) {
        const struct standing_rank *rank = &standstill->ranks.at[number];
        for (size_t i = 0; is_alive_in_call(rank) && i < rank->process->pending.count; i++)
            post(&finder, number, &rank->process->pending.at[i]);
    }
    for (int number = 0; (size_t)number < standstill->ranks.count; number++) {
        const struct standing_rank *rank = &standstill->ranks.at[number];
        for (size_t i = 0; rank->call && i < rank->process->pending.count; i++) {
            if (rank->process->pending.at[i].is_call)
                add_waits_in(&finder, number, &rank->process->pending.at[i]);
        }
    }
    map_free(&finder.posted);
    map_free(&finder.missing);
}
