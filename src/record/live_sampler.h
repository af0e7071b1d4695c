/* Samples this host for a live view or a check. It tells more about each GPU process than a
 * recording keeps: its rank, the GPUs that it was given, and its command line if it is our own
 * user's. Like the sampler, it is never freed. */
#pragma once

#include "model/sink.h"

struct live_sampler;

/* Starts sampling every `interval`. It returns after waiting `at_least` ns, or up to 3 s more if
 * some sensor has not been read yet. If `at_least` is 0, sensors whose calls block are not waited
 * for. */
struct live_sampler *live_sampler_start(int64_t interval, int64_t at_least, struct sink *sink);

/* Gives the sink what was read since the last call. Call it at least once a second. */
void live_sampler_drain(struct live_sampler *live);

/* Reads each sensor once more, and gives the sink the last readings and FACT_END. */
void live_sampler_stop(struct live_sampler *live);
