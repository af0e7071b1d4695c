/* The devices that the sensors find. A child process asks them, so that no driver is loaded into
 * this one, which may become the job, and none can hang it. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "model/fact.h"

struct inventory {
    ARRAY(struct device) devices; /* the GPUs and MIG instances; each one's id is its place */
};

/* Fails if the child dies or hangs; what it had found is there all the same. free(devices.at)
 * releases that. */
bool inventory_take(struct inventory *inventory, bool with_links, struct error *error);
