#include "probe/mpi/mpi_open_call.h"

enum { SETTLING_POLLS = 16 }; /* so many alike, after others, are a new wait */

static _Thread_local struct last_poll {
    uintptr_t site;
    int communicator, peer, tag;
    unsigned repeats;
} last_poll;

static void describe_message(struct probe_transfer *message, const struct step *step,
                             const struct mpi_group *group, bool receives)
{
    mpi_describe_transfer(message, group, (int)get(step, receives ? 'P' : 'p'),
                          (int)get(step, receives ? 'G' : 'g'),
                          receives ? EVENT_RECEIVES : EVENT_SENDS);
}

static void describe_collective(struct probe_transfer *collective, const struct step *step,
                                const struct mpi_group *group)
{
    mpi_describe_transfer(collective, group, has(step, 'p') ? (int)get(step, 'p') : -1,
                          mpi_next_collective(group), EVENT_COLLECTIVE);
    if (collective->flags && mpi_may_synchronize(step->call)) {
        collective->flags |= EVENT_SYNCHRONIZES;
        collective->sequence = (int32_t)((group->synchronizations + 1) & INT32_MAX);
    }
}

static void describe(struct probe_open_call *open, const struct step *step)
{
    struct mpi_group *group = mpi_find_group(mpi_handle(get(step, 'c')));

    if (group && step->call->is_collective)
        describe_collective(&open->transfers[0], step, group);
    if (group && has(step, 'g'))
        describe_message(&open->transfers[0], step, group, false);
    if (group && has(step, 'G'))
        describe_message(&open->transfers[1], step, group, true);
    mpi_release_group(group);
}

void mpi_open_call_begin(struct writer *writer, const struct step *step, bool is_known)
{
    const struct mpi_call *call = step->call;

    mpi_open_call_end(writer);
    bool has_stack = writer_send_stack(writer, step->stack);
    int slot = writer_known_name(writer, &call->hashed_name);
    if (slot < 0 || !writer->chunk)
        return;

    struct probe_open_call *open = &writer->chunk->call;
    open->stack = has_stack ? step->stack : 0;
    open->name = (uint16_t)slot;
    open->polls = call->polls ? POLLS_ALIKE : POLLS_NONE;
    open->transfers[0].flags = open->transfers[1].flags = 0;
    if (is_known && call->names_its_peers)
        describe(open, step);
    atomic_store_explicit(&open->start, step->start, memory_order_release);
}

bool mpi_open_call_joins_polls(const struct writer *writer, const struct step *step,
                               const void *frame)
{
    struct last_poll *last = &last_poll, poll = {.site = ((const uintptr_t *)frame)[1]};
    bool is_polling = mpi_open_call_start(writer) && writer->chunk->call.polls;

    if (has(step, 'G'))
        poll = (struct last_poll){poll.site, (int)get(step, 'c'), (int)get(step, 'P'),
                                  (int)get(step, 'G'), 0};
    if (poll.site == last->site && poll.communicator == last->communicator &&
        poll.peer == last->peer && poll.tag == last->tag)
        return is_polling &&
               (writer->chunk->call.polls == POLLS_ALIKE || ++last->repeats < SETTLING_POLLS);
    *last = poll;
    if (is_polling)
        writer->chunk->call.polls = POLLS_VARIOUS;
    return is_polling;
}
