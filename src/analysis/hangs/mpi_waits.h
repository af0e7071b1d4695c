/* Finds whom the ranks wait for in their open MPI calls. */
#pragma once

#include "analysis/hangs/standstill.h"

/* Adds the edges of each rank that has a `call`, and sets its `is_doubtful`. */
void mpi_waits_add(struct standstill *standstill);
