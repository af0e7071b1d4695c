/* The GPUs under /sys/class/drm. Finding them wakes none. */
#pragma once

#include "sensors/runtime_pm.h"
#include "sensors/sysfs.h"

struct drm_card {
    struct device device;
    unsigned model; /* the PCI device id */
    int card;       /* these three are open folders */
    int pci;
    int hwmon;
    struct runtime_pm pm;
};

struct drm_cards {
    ARRAY(struct drm_card) list;
};

/* One vendor's cards, numbered in PCI order, as the vendors' own tools number them. The caller
 * frees list.at, and passes each card to drm_close() or drm_sensor_start(). */
struct drm_cards drm_find(enum vendor vendor);

/* Files that were opened in the folders stay open. */
void drm_close_folders(struct drm_card *card);
void drm_close(struct drm_card *card);

/* Whether a device cgroup or a container keeps this process from /dev/dri/renderD<minor>. */
bool drm_is_render_node_denied(int minor);

/* The generation and width of the PCIe link between the card and its slot. drm_read_link() is a
 * reader's function, whose state is `link`. */
void drm_open_link(const struct drm_card *card, struct sysfs_gauges *link);
bool drm_read_link(void *link, struct reading *out);
