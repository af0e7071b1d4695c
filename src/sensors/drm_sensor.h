/* The readers of a card under /sys/class/drm, which are called only while the card is awake. */
#pragma once

#include "sensors/drm.h"

enum { DRM_READERS_MAX = 7 };

/* The first member of a vendor's own state. */
struct drm_sensor {
    struct drm_card card;
    /* The reader with the shortest period comes first. Until open() has run, each `metrics` is what
     * that reader might find on some card. */
    struct reader readers[DRM_READERS_MAX];
    /* Opens the card's files, and reduces each reader's `metrics` to what this card has, which may
     * be nothing. It is called once, when the card is first seen awake, so it may read the files.
     */
    void (*open)(struct drm_sensor *sensor);
};

/* Adds the readers, and one for the PCIe link. Takes over the card's folders. */
void drm_sensor_start(struct drm_sensor *sensor, struct registry *registry, int device);
