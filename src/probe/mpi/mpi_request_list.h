/* Lists the process's active requests where the recorder can read them (probe/core/layout.h), so
 * that it can say what a call such as MPI_Waitall waits for. The caller holds the requests' lock.
 */
#pragma once

#include "probe/mpi/mpi_handles.h"

/* These set the request's `listing`. Removing one that is not listed does nothing. */
void mpi_request_list_add(struct mpi_request *request);
void mpi_request_list_remove(struct mpi_request *request);

/* Marks it as awaited by the call that began at `start`. */
void mpi_request_list_await(const struct mpi_request *request, int64_t start);
