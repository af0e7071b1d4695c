/* Decides whether each rank waits, works, is stuck or is dead. */
#pragma once

#include "analysis/hangs/standstill.h"

/* Sets each rank's `standing`, `since` and `call`, by its MPI calls and its work. */
void standings_decide(struct standstill *standstill);

/* Whether the rank has queued no call and run no GPU work for as long as a hang takes. Sets `since`
 * to when it last did. */
bool standings_is_quiet(const struct standing_rank *rank, int64_t *since);

/* Whether only its other threads wait in MPI, while the main one is blocked elsewhere. A wait for a
 * lock does not count, since it may be for one of those threads. */
bool standings_only_listens(const struct standing_rank *rank);
