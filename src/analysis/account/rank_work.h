/* Finds the rank whose host works for longest outside MPI, and what it does more of than the
 * others. If the others wait for it, that is why. */
#pragma once

#include "analysis/account/tallies.h"

/* Zero it. */
struct rank_work {
    struct map times; /* by rank and site */
};

/* `of_contexts` has the site of each of the unit's contexts. */
void rank_work_add(struct rank_work *work, const struct hosts *hosts, const struct tracks *tracks,
                   const uint32_t *of_contexts);

/* Sets TALLY_RANK_EXCESS, and returns the rank; or -1 if fewer than two have stacks. */
int rank_work_tally(const struct rank_work *work, struct site_tallies *tallies);

void rank_work_free(struct rank_work *work);
