/* One unit of parallel work (analysis/pass.h): it reads the events of its files into a timeline,
 * and has each pass fill a partial. */
#pragma once

#include "analysis/passes.h"
#include "model/producer.h"
#include "timeline/timeline.h"

/* Zero it, and set these. */
struct unit {
    ARRAY(int) files;            /* in order */
    struct job_history *history; /* is given the events too */

    /* unit_read() sets these. */
    ARRAY(int) gpus;          /* the ids of the devices that ran its operations */
    ARRAY(struct fact) facts; /* that the producer gave with the events */
    struct timeline *timeline;
    struct pass_states *partials;
    ARRAY(int64_t) time_by_name;
};

/* With `totals` NULL, it only finds the unit's GPUs and facts. Call unit_clear() even if this
 * fails. */
bool unit_read(struct unit *unit, struct producer *producer, const struct pass_states *totals,
               struct sort_memory *memory, struct error *error);

/* Adds the unit's names to the job's `names`, and its partials to the totals. */
bool unit_combine(struct unit *unit, struct event_names *names, struct pass_states *totals,
                  const struct pass_context *context, struct error *error);

/* Releases all that unit_read() made. The files stay. */
void unit_clear(struct unit *unit);
