/* Tracks the processes on each GPU. A sensor lists them again and again; the tracker compares each
 * list with the last, and makes a fact for every process that arrived, changed or left. */
#pragma once

#include "base/memory.h"
#include "place/machine.h"
#include "record/process_tree.h"
#include "sensors/sensor.h"

struct fact_queue {
    ARRAY(struct fact) list;
};

struct tracked_process {
    struct process process;
    unsigned lists; /* a bit for each enum process_list that it is on */
};

/* A zeroed tracker is ready to use. */
struct process_tracker {
    struct process_tree *tree;     /* tells which processes are the job's; NULL with no job */
    const struct machine *machine; /* the topology, if the host has several sockets; or NULL */
    ARRAY(struct tracked_process) processes;
};

/* Takes one of a GPU's lists, and appends the resulting facts to `out`. `seen` is NULL if the
 * driver cannot list processes. */
void process_tracker_update(struct process_tracker *tracker, int device, enum process_list list,
                            const struct process_entry *seen, size_t count, struct fact_queue *out);
