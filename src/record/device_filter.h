/* Selects the devices and readers for a power trace, from the list given to -d. With no list,
 * everything is selected. */
#pragma once

#include "base/memory.h"
#include "sensors/sensor.h"

struct device_filter_word {
    const char *text;
    bool matched;
};

struct device_filter {
    ARRAY(struct device_filter_word) words;
    enum vendor vendor;
    bool vendor_given;
    int admitted;              /* how many GPUs were selected */
    struct buffer passed_over; /* the other GPUs' names, for an error message */
};

/* `list` is NULL, "all", or indices, UUIDs and PCI addresses with commas between. */
void device_filter_init(struct device_filter *filter, const char *list, enum vendor vendor);

bool device_filter_admits(struct device_filter *filter, const struct device *device);
bool device_filter_wants(const struct device_filter *filter, const struct reader *reader);

/* Fails if no GPU was admitted, or a word named none. */
bool device_filter_check(struct device_filter *filter, struct error *error);
