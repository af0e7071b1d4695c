/* Lists the host's GPUs without sampling them. A child process runs the sensors' discovery, so that
 * no driver is loaded into this one, which may become the job, and none can hang it. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "model/fact.h"

struct inventory {
    ARRAY(struct device) devices; /* the GPUs and MIG instances; each one's id is its index */
};

/* Fails if the child dies or hangs; the devices found until then are still listed. The caller frees
 * devices.at. */
bool inventory_take(struct inventory *inventory, bool with_links, struct error *error);
