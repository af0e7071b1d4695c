/* Turns successive lists of a GPU's processes into facts about what changed. */
#pragma once

#include "base/memory.h"
#include "place/machine.h"
#include "record/family.h"
#include "sensors/sensor.h"

struct fact_queue {
    ARRAY(struct fact) list;
};

struct resident {
    struct process process;
    unsigned lists; /* a bit for each list that it is on */
};

/* Zero it and set `family`, which may be NULL. */
struct census {
    struct family *family;
    const struct machine *machine; /* NULL unless it has several sockets, and has been loaded */
    ARRAY(struct resident) residents;
};

/* `seen` is NULL if the list cannot be had. */
void census_update(struct census *census, int device, enum process_list list,
                   const struct sighting *seen, size_t count, struct fact_queue *out);
