/* Calls readers on time, and keeps any one of them from holding up the rest.
 *
 * Readers of one device that share a period and a lane form a group, whose every round is a row.
 * A lane is a thread that runs its groups when they are due. There are four, so that cheap calls
 * never queue behind dear ones.
 *
 * A call into a driver cannot be cancelled. When lanes_watch() finds one overdue, it abandons the
 * thread that is in it, starts another for the lane, and moves the group to a lane of its own,
 * where it goes on without that reader. If the call ever returns, its thread ends and the reader is
 * used again, after a rest if it keeps hanging. A group that then behaves goes back to its old
 * lane.
 *
 * One mutex guards all of it, and is released around each call. Nothing is ever freed, since an
 * abandoned thread may come back at any time. */
#pragma once

#include "model/sink.h"
#include "sensors/sensor.h"

struct lanes;

/* Ticks fall on multiples of `interval` from now. Discovery is overdue after `patience`. `wake` is
 * an eventfd that is written when lanes_settled() may have become true. */
struct lanes *lanes_new(int64_t interval, bool low_overhead, int64_t patience, int wake);

void lanes_add(struct lanes *lanes, int device, void *state, const struct reader *readers,
               size_t count);
void lanes_discover(struct lanes *lanes, const char *name, void (*find)(void *state), void *state);

/* A device on standby gives no rows, not even those that are waiting, but its processes are still
 * listed. */
void lanes_set_standby(struct lanes *lanes, int device, bool standby);

/* Deals with overdue calls, and returns when it should next be called. */
int64_t lanes_watch(struct lanes *lanes);

/* Whether discovery is over and every group has had its first round or, after lanes_stop(), its
 * last. Groups that block are not waited for, nor, when stopping, are hung calls. */
bool lanes_settled(struct lanes *lanes);

/* Whether every group has had its first round, those that block too. */
bool lanes_all_read(struct lanes *lanes);

/* Has every group read once more, and then no more. */
void lanes_stop(struct lanes *lanes);

/* Handing over is in two steps, so that the caller can announce new devices in between. The second
 * gives the rows, the ticks that were missed, and a note for each call that has hung. */
void lanes_collect(struct lanes *lanes);
void lanes_deliver(struct lanes *lanes, struct sink *sink);
