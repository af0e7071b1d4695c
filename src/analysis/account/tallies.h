/* The time of each site, added up in several ways. */
#pragma once

#include "analysis/account/sites.h"

/* The first are the causes, in the judged span. */
enum tally {
    TALLY_WARM_UP = CAUSES, /* the gaps before that span */
    TALLY_SLOW_STEP,        /* the gaps of the slowest step */
    TALLY_BLOCKED,          /* blocking calls in the judged span... */
    TALLY_BLOCKING_CALLS,   /* ...and their number */
    /* These are over the whole job, as in struct line_result. */
    TALLY_GPU,
    TALLY_IDLE,
    TALLY_SYNC,
    TALLY_CPU,
    TALLY_WAIT,
    /* These are for the places of struct sampled_host. */
    TALLY_SAMPLED_IDLE,
    TALLY_BEFORE_WORK,
    TALLY_LOADER_WORKERS,
    TALLY_CORE_WAIT,
    TALLY_RANK_EXCESS,
    TALLY_DRIVER,
    TALLIES,
};

struct site_times {
    int64_t of[TALLIES];
};

struct site_tallies {
    struct sites sites;
    ARRAY(struct site_times) times; /* by site */
};

/* A site's tallies. They move when a later site's are asked for. */
static inline int64_t *site_tallies_of(struct site_tallies *tallies, uint32_t site)
{
    ARRAY_EXTEND(tallies->times, site);
    return tallies->times.at[site].of;
}
