/* The energy of CPU packages and their memory, from the kernel's powercap folder. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "sensors/backends.h"
#include "sensors/counter.h"
#include "sensors/sysfs.h"

/* "core" and "uncore" are parts of a package. "psys" holds the packages and whatever else the
 * board's maker chose, so it can be added to nothing and stand for nothing. */
static enum device_kind zone_kind(const char *name)
{
    if (text_after(name, "package"))
        return DEVICE_CPU;
    return text_equal(name, "dram") ? DEVICE_DRAM : DEVICE_OTHER;
}

/* Returns false if this process may not read the zone's counter. */
static bool add_zone(struct registry *registry, int zone, const struct device *device)
{
    int fd = sysfs_open(zone, "energy_uj");
    if (fd < 0)
        return errno != EACCES && errno != EPERM;

    int id = isnan(sysfs_number(fd)) ? -1 : registry->add_device(registry, device);
    if (id < 0)
        sysfs_close(fd);
    else
        counter_add(registry, id, fd, sysfs_read_number(zone, "max_energy_range_uj"),
                    100 * MILLISECOND);
    return true;
}

void rapl_find(void *state)
{
    struct registry *registry = state;
    int powercap = file_open("%s/class/powercap", sysfs_root());
    /* Not intel-rapl-mmio, which is a second view of the same packages. */
    struct sysfs_names zones = sysfs_list(powercap, "intel-rapl:*");
    int packages = 0, memories = 0;
    bool allowed = true;

    FOR_EACH(entry, zones.list) {
        int zone = sysfs_open(powercap, "%s", entry->text);
        char name[64];
        sysfs_read_text(zone, name, sizeof name, "name");
        enum device_kind kind = zone_kind(name);
        if (kind != DEVICE_OTHER) {
            struct device device =
                device_new(kind, VENDOR_RAPL, kind == DEVICE_CPU ? packages++ : memories++);
            TEXT_COPY(device.name, name);
            allowed &= add_zone(registry, zone, &device);
        }
        sysfs_close(zone);
    }
    if (!allowed)
        sensor_note(registry, -1, "rapl-denied",
                    "CPU energy (RAPL) is readable by root only. To allow it: "
                    "sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj");
    free(zones.list.at);
    sysfs_close(powercap);
}
