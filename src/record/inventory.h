/* The devices that the sensors find. A child process asks them, so that no driver is loaded into
 * this one, which may become the job, and none can hang it. */
#pragma once

#include "base/memory.h"
#include "model/fact.h"

struct inventory {
    ARRAY(struct device) devices; /* the GPUs and MIG instances; each one's id is its place */
};

/* free(devices.at) releases it. */
struct inventory inventory_take(bool with_links);
