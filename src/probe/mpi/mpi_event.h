/* An MPI call's or message's event, until it is sent. A program may make millions a second, and a
 * whole struct event would be a good part of their cost. */
#pragma once

#include "probe/core/writer.h"

/* The fields are as in struct event. */
struct mpi_event {
    uint16_t kind, flags;
    uint32_t stack;
    int32_t peer, tag, communicator, sequence, ranks;
    int64_t bytes;
};

static inline struct mpi_event mpi_event_make(enum event_kind kind)
{
    return (struct mpi_event){(uint16_t)kind, 0, 0, -1, -1, -1, -1, -1, -1};
}

/* The slow path of mpi_event_send(). */
void mpi_event_send_whole(const struct mpi_event *event, int64_t start, int64_t end,
                          const char *name);

/* The times are in ticks. */
static inline void mpi_event_send(struct writer *writer, const struct mpi_event *event,
                                  int64_t start, int64_t end, const struct hashed_name *name)
{
    enum { WORDS = 1 + sizeof(struct probe_mpi) / 8 };
    bool is_short = (uint64_t)(end - start) <= UINT32_MAX && (event->sequence & event->ranks) < 0;
    int slot =
        is_short && writer_send_stack(writer, event->stack) ? writer_known_name(writer, name) : -1;
    uint64_t *at = slot < 0 ? NULL : writer_reserve(writer, WORDS);

    if (!at) {
        mpi_event_send_whole(event, start, end, name->text);
        return;
    }
    *at = probe_word(OP_MPI, (unsigned)slot, (uint64_t)start);
    *(struct probe_mpi *)(at + 1) =
        (struct probe_mpi){(uint32_t)(end - start), event->stack, event->peer,  event->tag,
                           event->communicator,     event->kind,  event->flags, event->bytes};
    writer_commit(writer, at + WORDS);
}
