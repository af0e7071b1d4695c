#include "record/open_calls.h"

#include "base/text.h"

enum { TRANSFER_FLAGS = EVENT_SENDS | EVENT_RECEIVES | EVENT_COLLECTIVE | EVENT_SYNCHRONIZES };

struct open_call open_calls_read(const struct probe_open_call *call)
{
    struct open_call copy = {.ticks = call->start};

    if (copy.ticks == 0)
        return copy;
    copy.stack = call->stack;
    copy.name = call->name % PROBE_NAME_SLOTS;
    copy.polls = call->polls;
    if (copy.polls != POLLS_VARIOUS)
        memcpy(copy.transfers, call->transfers, sizeof copy.transfers);
    atomic_signal_fence(memory_order_acquire);
    return call->start == copy.ticks ? copy : (struct open_call){0};
}

static struct event describe(const struct open_call_output *output,
                             const struct probe_transfer *transfer, const char *key, int64_t value)
{
    struct event event = output->like;
    struct argument arguments[] = {
        {key, ARGUMENT_INTEGER, .integer = value},
        {ARGUMENT_GROUP_SIZE, ARGUMENT_INTEGER, .integer = transfer->ranks}};

    event.flags = transfer->flags & TRANSFER_FLAGS;
    if (event.flags) {
        event.mpi.peer = MAX(transfer->peer, -1);
        event.mpi.tag = MAX(transfer->tag, -1);
        event.mpi.communicator = MAX(transfer->communicator, -1);
        event.mpi.sequence = transfer->sequence > 0 ? transfer->sequence : -1;
    }
    event.arguments = arguments_add(&output->batch->arguments,
                                    (struct argument_list){event.flags ? 2 : 1, arguments});
    return event;
}

/* The receive of a call that also sends is given as a request. */
void open_calls_add(const struct open_call_output *output, const struct open_call *call, int thread,
                    const char *name, uint32_t stack, int64_t waited)
{
    const struct probe_transfer *first = &call->transfers[0], *second = &call->transfers[1];
    struct event event = describe(output, first->flags ? first : second, ARGUMENT_WAITED, waited);

    event.track = thread;
    event.stack = stack;
    batch_add(output->batch, &event, name, NULL);
    if (!first->flags || !second->flags)
        return;
    event = describe(output, second, ARGUMENT_AWAITED, true);
    event.track = thread;
    batch_add(output->batch, &event, name, NULL);
}

void open_calls_add_requests(const struct open_call_output *output,
                             const struct probe_header *header,
                             const struct waiting_thread *threads, size_t count)
{
    for (size_t i = 0; i < PROBE_REQUESTS && header->unlisted_requests == 0; i++) {
        struct probe_request request = header->requests[i];
        if (!(request.transfer.flags & TRANSFER_FLAGS))
            continue;
        size_t waiting = 0;
        while (waiting < count && threads[waiting].ticks != request.awaited)
            waiting++;
        struct event event = describe(output, &request.transfer, ARGUMENT_AWAITED, waiting < count);
        char name[sizeof request.name];
        TEXT_FORMAT(name, "%.*s", (int)sizeof name - 1,
                    event.flags & EVENT_SENDS      ? "MPI_Isend"
                    : event.flags & EVENT_RECEIVES ? "MPI_Irecv"
                                                   : request.name);
        event.track = threads[waiting < count ? waiting : 0].id;
        event.bytes = MAX(request.bytes, -1);
        batch_add(output->batch, &event, name, NULL);
    }
}
