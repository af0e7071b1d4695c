/* A producer that looks at this host for a moment, in this process. Beyond what a recording has, it
 * tells each GPU process's command line and its part in its job, and which GPUs those were given.
 * The process must end with _exit(), since a driver's thread may have hung. */
#pragma once

#include "model/sink.h"

void glimpse_play(int64_t duration, struct sink *sink);
