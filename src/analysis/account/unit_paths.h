/* Turns a unit's launches, stack samples and host contexts into the job's call paths. */
#pragma once

#include "analysis/account/hosts.h"
#include "analysis/account/thread_samples.h"

struct launch_total {
    uint32_t ranges, stack, operator_name, name;
    int64_t time;
};

/* A unit's GPU time, by where it was launched from and what ran. Zero it. */
struct launch_totals {
    ARRAY(struct launch_total) list;
    struct map by_key; /* their indices, plus one */
};

void launch_totals_add(struct launch_totals *totals, const struct launch *launch,
                       const struct slice *operation);
void launch_totals_free(struct launch_totals *totals);

void unit_paths_add_launches(struct call_paths *paths, const struct launch_totals *launches,
                             const struct timeline_tables *tables);

/* To be called after thread_samples_tally(). */
void unit_paths_add_samples(struct call_paths *paths, const struct thread_samples *samples,
                            const struct timeline_tables *tables);

/* Returns the path of each of the hosts' contexts, for free(). */
uint32_t *unit_paths_of_contexts(struct call_paths *paths, const struct hosts *hosts,
                                 const struct timeline_tables *tables);
