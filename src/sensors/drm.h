/* The GPUs under /sys/class/drm. */
#pragma once

#include "sensors/sysfs.h"

struct drm_card {
    struct device device;
    unsigned model; /* the PCI device id */
    int card;       /* these three are folders */
    int pci;
    int hwmon;
};

struct drm_cards {
    ARRAY(struct drm_card) list;
};

/* One vendor's cards, numbered in PCI order, as the vendors' own tools number them. */
struct drm_cards drm_find(enum vendor vendor);

/* Closes the folders. Files opened in them stay open. */
void drm_close(struct drm_cards *cards);

/* Adds a reader for the generation and width of the PCIe link between the card and its slot. */
void drm_add_link(struct registry *registry, int device, const struct drm_card *card);
