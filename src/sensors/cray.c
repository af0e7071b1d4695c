/* The power meters of a Cray node. Each file holds a number, its unit and a time: "312 W 17 us". */
#include "base/file.h"
#include "base/text.h"
#include "sensors/backends.h"
#include "sensors/sysfs.h"

enum { PARTS_MAX = 16 };

/* Returns whether the node has files with this prefix. */
static bool add_meter(struct registry *registry, int folder, const char *prefix,
                      enum device_kind kind, int index)
{
    struct sysfs_gauges *gauges = memory_new(sizeof *gauges);
    struct device device = device_new(kind, VENDOR_CRAY, index);

    sysfs_gauges_add(gauges, METRIC_POWER, sysfs_open(folder, "%spower", prefix), 1);
    sysfs_gauges_add(gauges, METRIC_ENERGY, sysfs_open(folder, "%senergy", prefix), 1);
    TEXT_FORMAT(device.name, "%senergy", prefix);
    bool present = !metric_set_is_empty(gauges->metrics);
    int id = present ? registry->add_device(registry, &device) : -1;
    if (id < 0) {
        free(gauges);
        return present;
    }
    struct reader reader = {"Reading pm_counters", sysfs_gauges_read, gauges->metrics,
                            .cost = 100 * MICROSECOND, .period = 100 * MILLISECOND};
    registry->add_readers(registry, id, gauges, &reader, 1);
    return true;
}

static void add_numbered(struct registry *registry, int folder, const char *part,
                         enum device_kind kind)
{
    for (int index = 0; index < PARTS_MAX; index++) {
        char prefix[32];
        TEXT_FORMAT(prefix, "%s%d_", part, index);
        add_meter(registry, folder, prefix, kind, index);
    }
}

void cray_find(void *state)
{
    struct registry *registry = state;
    int folder = file_open("%s/cray/pm_counters", sysfs_root());

    if (folder < 0)
        return;
    add_meter(registry, folder, "", DEVICE_NODE, 0);
    if (!add_meter(registry, folder, "cpu_", DEVICE_CPU, 0))
        add_numbered(registry, folder, "cpu", DEVICE_CPU);
    add_meter(registry, folder, "memory_", DEVICE_DRAM, 0);
    add_numbered(registry, folder, "accel", DEVICE_ACCELERATOR);
    sysfs_close(folder);
}
