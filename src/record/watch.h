/* Samples this host for a live view, and says more of each process than a recording keeps: its
 * rank, which GPUs it was given, and its command if it is our own user's. Like the sampler, it
 * lives until the end. */
#pragma once

#include "model/sink.h"

struct watch;

/* Waits for `at_least`, and then for up to 3 s until each sensor has been read. If `at_least` is 0,
 * sensors whose calls block are not waited for. */
struct watch *watch_start(int64_t interval, int64_t at_least, struct sink *sink);

/* Gives the sink everything since the last time. To be called at least once a second. */
void watch_drain(struct watch *watch);

/* Reads each sensor once more, and ends what the sink was given. */
void watch_stop(struct watch *watch);
