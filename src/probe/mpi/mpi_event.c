#include "probe/mpi/mpi_event.h"

void mpi_event_send_whole(const struct mpi_event *event, int64_t start, int64_t end,
                          const char *name)
{
    struct event whole = event_make(event->kind, start, end);

    whole.flags = event->flags;
    whole.stack = event->stack;
    whole.bytes = event->bytes;
    whole.mpi.peer = event->peer;
    whole.mpi.tag = event->tag;
    whole.mpi.communicator = event->communicator;
    whole.mpi.sequence = event->sequence;
    whole.mpi.ranks = event->ranks;
    writer_event(OP_EVENT, &whole, name);
}
