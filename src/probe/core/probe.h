/* Starts the probe, which is the code that gpuwhy loads into the job. Each folder beside this one
 * is an adapter for one API. Nothing in src/probe may end the process, print unless asked to, leave
 * errno changed, keep a descriptor, or link a library other than libc. */
#pragma once

#include "probe/core/layout.h"

/* Marks a symbol that the job's libraries look up. All others are hidden. */
#define PROBE_ENTRY __attribute__((visibility("default")))

/* Each adapter calls this first. False if its part was not asked for, or there is no recorder. */
bool probe_start(enum probe_part part);
