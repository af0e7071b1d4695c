/* The readers of a card under /sys/class/drm, which are called only while the card is awake. */
#pragma once

#include "sensors/drm.h"

enum { DRM_READERS_MAX = 7 };

/* A vendor's state begins with this. */
struct drm_sensor {
    struct drm_card card;
    /* The quickest comes first. `metrics` starts as what a reader may find on some card. */
    struct reader readers[DRM_READERS_MAX];
    /* Opens the card's files and narrows each reader's `metrics`, to none if it is of no use. It
     * may read the files: it is called once, when the card is first seen awake. */
    void (*open)(struct drm_sensor *sensor);
};

/* Adds the readers, and one for the PCIe link. Takes over the card's folders. */
void drm_sensor_start(struct drm_sensor *sensor, struct registry *registry, int device);
