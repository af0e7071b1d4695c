/* Intel's discrete GPUs, from the hwmon folder of the i915 and xe drivers. Neither driver has a
 * file for power or utilisation. */
#include <math.h>

#include "base/text.h"
#include "sensors/counter.h"
#include "sensors/drm.h"

/* The card's sustained limit, its burst limit, and the package's. One that is off reads 0. */
static const char *const limits[] = {"power1_max", "power1_cap", "power2_max"};

static void add_gauges(struct registry *registry, int id, const struct drm_card *card)
{
    struct sysfs_gauges *gauges = memory_new(sizeof *gauges);
    int hwmon = card->hwmon;

    sysfs_gauges_add(gauges, METRIC_TEMP, sysfs_open_channel(hwmon, "temp", "pkg"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_TEMP, sysfs_open(hwmon, "temp1_input"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_MEM_TEMP, sysfs_open_channel(hwmon, "temp", "vram"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_SM_CLOCK, sysfs_open(card->card, "gt_act_freq_mhz"), 1);
    sysfs_gauges_add(gauges, METRIC_SM_CLOCK, sysfs_open(card->pci, "tile0/gt0/freq0/act_freq"), 1);
    for (size_t i = 0; i < LENGTH(limits); i++) {
        if (sysfs_read_number(hwmon, limits[i]) > 0)
            sysfs_gauges_add(gauges, METRIC_POWER_LIMIT, sysfs_open(hwmon, "%s", limits[i]), 1e-6);
    }

    struct reader reader = {"Reading hwmon", sysfs_gauges_read, gauges->metrics,
                            .cost = MILLISECOND, .period = 100 * MILLISECOND};
    registry->add_readers(registry, id, gauges, &reader, 1);
}

void intel_find(void *state)
{
    struct registry *registry = state;
    struct drm_cards cards = drm_find(VENDOR_INTEL);
    int index = 0;

    FOR_EACH(card, cards.list) {
        if (card->hwmon < 0)
            continue; /* integrated graphics, which RAPL covers */
        card->device.index = index++;
        TEXT_FORMAT(card->device.name, "Intel GPU %04x", card->model);
        int id = registry->add_device(registry, &card->device);
        if (id < 0)
            continue;

        /* The first channel is the card; the second is the package, which is part of it. */
        int energy = sysfs_open(card->hwmon, "energy1_input");
        if (energy < 0)
            energy = sysfs_open(card->hwmon, "energy2_input");
        if (energy >= 0)
            counter_add(registry, id, energy, NAN, 20 * MILLISECOND);
        add_gauges(registry, id, card);
        drm_add_link(registry, id, card);
        registry->processes(registry, id, PROCESSES_COMPUTE, NULL, 0);
    }
    drm_close(&cards);
}
