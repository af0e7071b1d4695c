/* The ACPI power meters of NVIDIA's Grace. "Module" holds "Grace" and the GPU. "Grace" holds "CPU"
 * and "SysIO", which are therefore left out. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "sensors/backends.h"
#include "sensors/sysfs.h"

static bool add_meter(struct registry *registry, int folder)
{
    char name[96];

    sysfs_read_text(folder, name, sizeof name, "power1_oem_info");
    const char *module = text_after(name, "Module Power Socket ");
    const char *socket = module ? module : text_after(name, "Grace Power Socket ");
    if (!socket)
        return false;

    struct device device = device_new(module ? DEVICE_MODULE : DEVICE_CPU, VENDOR_GRACE,
                                      (int)strtol(socket, NULL, 10));
    TEXT_COPY(device.name, name);
    int id = registry->add_device(registry, &device);
    if (id < 0)
        return true;

    struct sysfs_gauges *gauges = memory_new(sizeof *gauges);
    sysfs_gauges_add(gauges, METRIC_POWER, sysfs_open(folder, "power1_average"), 1e-6);
    struct reader reader = {"Reading a Grace power meter", sysfs_gauges_read,
                            METRIC_SET(METRIC_POWER), .cost = 2 * MILLISECOND,
                            .period = 100 * MILLISECOND};
    registry->add_readers(registry, id, gauges, &reader, 1);
    return true;
}

void grace_find(void *state)
{
    int class = file_open("%s/class/hwmon", sysfs_root());
    struct sysfs_names names = sysfs_list(class, "hwmon*");

    /* The ACPI driver puts its files in the device's folder, where hwmon drivers once did. */
    FOR_EACH(name, names.list) {
        int hwmon = sysfs_open(class, "%s", name->text);
        int device = sysfs_open(hwmon, "device");
        if (!add_meter(state, device))
            add_meter(state, hwmon);
        sysfs_close(device);
        sysfs_close(hwmon);
    }
    free(names.list.at);
    sysfs_close(class);
}
