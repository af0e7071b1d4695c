/* Runs the passes over all of a job's events, on several threads.
 *
 * Which files share a GPU is known only once their events have been read. So each file is first
 * taken to be a unit of its own, as it nearly always is. If two turn out to share a GPU, the
 * remaining files are read only to find their GPUs, and a second round reads the files again in
 * their true units. */
#pragma once

#include "analysis/passes.h"
#include "model/producer.h"

struct schedule {
    struct producer *producer;
    size_t threads;
    struct pass_context context; /* its names must be `names` */
    struct sink *facts;          /* is given the facts that come with the events */

    /* What the passes have made. Zero these; schedule_free() releases them. */
    struct event_names names;
    struct pass_states *totals;
};

bool schedule_run(struct schedule *schedule, struct error *error);
void schedule_free(struct schedule *schedule);
