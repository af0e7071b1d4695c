/* Adds up the processes' replays (replay.h) over the judged span: what each remedy would save, and
 * the calls that blocked. */
#pragma once

#include "analysis/account/replay.h"
#include "analysis/account/tallies.h"

struct replayed_process {
    struct replay replay;  /* which has ended */
    const uint32_t *sites; /* by its contexts */
};

/* Sets the accounts' `savings` and, but for its places, `blocking`. Their judged account must be
 * complete. */
void savings_add_up(const struct replayed_process *processes, size_t count, struct interval judged,
                    struct site_times *site_times, struct accounts *accounts);
