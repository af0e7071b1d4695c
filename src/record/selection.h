/* Selects the devices and readers for a power trace, from the list given to -d. With no list,
 * everything is selected. */
#pragma once

#include "base/memory.h"
#include "sensors/sensor.h"

struct selection_word {
    const char *text;
    bool matched;
};

struct selection {
    ARRAY(struct selection_word) words;
    enum vendor vendor;
    bool vendor_given;
    int admitted;              /* how many GPUs were selected */
    struct buffer passed_over; /* the other GPUs' names, for an error message */
};

/* `list` is NULL, "all", or indices, UUIDs and PCI addresses with commas between. */
void selection_init(struct selection *selection, const char *list, enum vendor vendor);

bool selection_admits(struct selection *selection, const struct device *device);
bool selection_wants(const struct selection *selection, const struct reader *reader);

/* Fails if no GPU was admitted, or a word named none. */
bool selection_check(struct selection *selection, struct error *error);
