/* The devices of a merged job, numbered from 0. Finding one that another file has already defined
 * takes constant time. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "model/fact.h"

struct merged_device {
    struct device device; /* as it was last defined */
    int source;           /* the last part that was found to have it */
    int64_t last_sample;  /* -1 before the first */
};

/* A node in a linked list of the devices that share a key: a hash of a UUID, or of a host and a PCI
 * address or index. */
struct device_link {
    int id;
    size_t next; /* a place in `links` plus one, or 0 */
};

/* Zero it. */
struct merged_devices {
    ARRAY(struct merged_device) list; /* by id */
    struct map first_links;           /* from a key to a place in `links`, plus one */
    ARRAY(struct device_link) links;
};

/* The id of the earliest device that is the same by device_same(), and that `source` does not have
 * yet; or else a new id. */
int merged_devices_match(struct merged_devices *devices, const struct device *device, int source);

/* Records a definition, whose id must have come from merged_devices_match(). */
void merged_devices_define(struct merged_devices *devices, const struct device *device);

void merged_devices_free(struct merged_devices *devices);
