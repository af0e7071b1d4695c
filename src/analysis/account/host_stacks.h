/* Places a thread's time between its calls, when the job has stacks (see hosts.h).
 *
 * A *stretch* is the time from one beginning or end of a slice on a thread to the next. A sample
 * says nothing of any other stretch, so each moment takes the nearest sample in its own. A stretch
 * that is too short to have one takes the latest sample from one that began in the same way and was
 * about as long. What is left is *unplaced*: all that is known is which two calls it lies between.
 * So is a run that the sampler missed (EVENT_UNSEEN), into which no other sample reaches.
 */
#pragma once

#include "analysis/account/host_thread.h"

struct stacked_thread {
    uint32_t last_call; /* the stack of the last call that had one */
    int64_t last_call_end;
    int64_t unplaced_time; /* since that call */
    bool samples_running;  /* a sample has given its stack while it ran */
    int64_t unseen_until;  /* the end of the last run that the sampler missed */

    uint64_t kind; /* of the present stretch: how it began; 0 if there is none */
    int64_t start;
    struct host_state unplaced; /* the state that it has if nothing more is known */
    struct host_state sampled;  /* by its last sample, whose time is its `start`; or zeroed */
    struct map
        latest; /* by kind, and by kind and length: the key of the state that was last sampled */

    struct map work_times; /* by context: its time since its first call, outside MPI */
};

/* Returns the state that a stretch within `outer` is taken to be in until it ends. `boundary` tells
 * how it begins. */
struct host_state host_stacks_begin_stretch(struct stacked_thread *thread, struct host_state outer,
                                            uint64_t boundary, int64_t time);

/* Returns true, and the state for all of it, if a stretch ends that had no sample. */
bool host_stacks_end_stretch(struct stacked_thread *thread, int64_t time, struct host_state *state);

/* Returns the time from which the thread is taken to be in a sample's state. */
int64_t host_stacks_take_sample(struct stacked_thread *thread, struct host_state state,
                                int64_t time);

/* Counts the time that a thread has spent in a state. */
void host_stacks_count(struct stacked_thread *thread, const struct host_state *state, int64_t time);

/* Says that a call with this stack begins, once the time up to it has been counted. */
void host_stacks_take_call(struct host_thread *thread, struct range_tree *contexts,
                           const struct slice *call);

void host_stacks_free(struct stacked_thread *thread);
