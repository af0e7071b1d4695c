/* The sampler's threads. They call each reader on time, and keep one that hangs from holding up the
 * others.
 *
 * Readers are put in groups (reader_group.h). There is one thread for each class of call
 * (schedule.h), so that a quick call never queues behind a slow one, and it runs each of its groups
 * when that is due.
 *
 * A call into a driver cannot be cancelled. When the watchdog finds one overdue, it abandons the
 * pthread that is inside it and starts a replacement. The call's group moves to a thread of its own
 * and goes on without that reader. If the call ever returns, its pthread exits and the reader is
 * used again, after a pause if it keeps hanging. After 50 good rounds the group moves back.
 *
 * One mutex guards all of this, and is released around each call. Nothing is ever freed, since an
 * abandoned pthread may return at any time. */
#pragma once

#include "model/sink.h"
#include "sensors/sensor.h"

struct sampler_pool;

/* Ticks fall on multiples of `interval` from now. A step of discovery is overdue after `timeout`.
 * `wake` is an eventfd that is written when sampler_pool_settled() may have become true. */
struct sampler_pool *sampler_pool_new(int64_t interval, bool low_overhead, int64_t timeout,
                                      int wake);

/* Starts calling a device's readers. `state` is passed to those that have none of their own. */
void sampler_pool_add(struct sampler_pool *pool, int device, void *state,
                      const struct reader *readers, size_t count);

/* Calls `find` once, on the discovery thread. `name` is for the note if it hangs. */
void sampler_pool_discover(struct sampler_pool *pool, const char *name, void (*find)(void *state),
                           void *state);

/* A device on standby gives no rows, not even those read already, but its processes are still
 * listed. */
void sampler_pool_set_standby(struct sampler_pool *pool, int device, bool standby);

/* Abandons overdue calls. Returns the time at which to call it again. */
int64_t sampler_pool_watchdog(struct sampler_pool *pool);

/* Whether discovery is over and every group has had its first round or, after sampler_pool_stop(),
 * its last. Blocking groups are not waited for, nor, when stopping, are hung calls. */
bool sampler_pool_settled(struct sampler_pool *pool);

/* Whether every group has had its first round, the blocking ones too. */
bool sampler_pool_all_read(struct sampler_pool *pool);

/* Gives every group but the blocking ones a last round. */
void sampler_pool_stop(struct sampler_pool *pool);

/* Takes what has been read, and then gives it to a sink: the rows, the count of missed ticks, and a
 * note for each call that has hung. There are two steps so that the caller can announce new devices
 * in between. Only one thread may call them. */
void sampler_pool_collect(struct sampler_pool *pool);
void sampler_pool_deliver(struct sampler_pool *pool, struct sink *sink);
