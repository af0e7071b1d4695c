/* Shows the recorder which MPI call a thread is in, in case the call never returns. */
#pragma once

#include "probe/core/writer.h"
#include "probe/mpi/mpi_step.h"

/* Call it just before the library's function, with the step's stack taken. The library has not
 * checked the arguments yet, so it is asked nothing. `is_known` says whether they may be read. */
void mpi_open_call_begin(struct writer *writer, const struct step *step, bool is_known);

/* When the thread's open call began, in ticks; or 0. */
static inline int64_t mpi_open_call_start(const struct writer *writer)
{
    return writer->chunk ? atomic_load_explicit(&writer->chunk->call.start, memory_order_relaxed)
                         : 0;
}

/* A poll that finds nothing stays open. Returns whether this poll joins it, and needs no call of
 * its own. `frame` is as for call_stack_take(). */
bool mpi_open_call_joins_polls(const struct writer *writer, const struct step *step,
                               const void *frame);

static inline void mpi_open_call_end(const struct writer *writer)
{
    if (writer->chunk)
        atomic_store_explicit(&writer->chunk->call.start, 0, memory_order_relaxed);
}
