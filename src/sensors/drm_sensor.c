#include "sensors/drm_sensor.h"

#include <pthread.h>

/* Wraps one reader, so that it is called only while the card is awake. */
struct gate {
    struct gates *gates;
    const struct reader *reader;
};

struct gates {
    struct drm_sensor *sensor;
    struct registry *registry;
    int device;
    struct sysfs_gauges link;
    struct reader link_reader;
    struct gate gate[DRM_READERS_MAX + 1];
    pthread_mutex_t opening;
    atomic_bool opened;
    bool noted;
};

/* Returns false while another thread is opening the files, which may be forever if the driver
 * hangs. */
static bool open_once(struct gates *gates)
{
    if (gates->opened || pthread_mutex_trylock(&gates->opening) != 0)
        return gates->opened;
    if (!gates->opened) {
        gates->sensor->open(gates->sensor);
        drm_open_link(&gates->sensor->card, &gates->link);
        gates->link_reader.metrics = gates->link.metrics;
        drm_close_folders(&gates->sensor->card);
        gates->opened = true;
    }
    pthread_mutex_unlock(&gates->opening);
    return true;
}

static bool read_awake(const struct gate *gate, struct reading *out)
{
    if (gate->gates->sensor->card.pm.reads_paused || !open_once(gate->gates))
        return true;
    return !metric_set_is_empty(gate->reader->metrics) &&
           gate->reader->read(gate->reader->state, out);
}

static bool read_gated(void *state, struct reading *out)
{
    struct gate *gate = state;
    return runtime_pm_is_suspended(&gate->gates->sensor->card.pm) || read_awake(gate, out);
}

/* The quickest reader also says whether the card is suspended, so that every tick does. */
static bool read_gated_tick(void *state, struct reading *out)
{
    struct gate *gate = state;
    struct gates *gates = gate->gates;
    struct drm_card *card = &gates->sensor->card;
    bool suspended = runtime_pm_is_suspended(&card->pm);

    runtime_pm_watch_usage(&card->pm, suspended);
    reading_set(out, METRIC_SUSPENDED, suspended);
    if (!suspended) {
        read_awake(gate, out);
    } else if (!gates->noted) {
        sensor_note(gates->registry, gates->device, "gpu-suspended",
                    "GPU %d (%s) was suspended to save power. It was left asleep, so it has no "
                    "readings for that time.",
                    card->device.index, card->device.pci);
        gates->noted = true;
    }
    return true;
}

void drm_sensor_start(struct drm_sensor *sensor, struct registry *registry, int device)
{
    struct gates *gates = memory_new(sizeof *gates);
    struct reader readers[LENGTH(gates->gate)];
    size_t count = 0;

    gates->sensor = sensor;
    gates->registry = registry;
    gates->device = device;
    gates->link_reader =
        (struct reader){"Reading the PCIe link", drm_read_link,         METRIC_SET(METRIC_PCIE_GEN),
                        .cost = 2 * MILLISECOND, .period = 10 * SECOND, .state = &gates->link};
    pthread_mutex_init(&gates->opening, NULL);
    if (!runtime_pm_is_suspended(&sensor->card.pm))
        open_once(gates);

    for (size_t i = 0; i < LENGTH(readers); i++) {
        const struct reader *reader =
            i < DRM_READERS_MAX ? &sensor->readers[i] : &gates->link_reader;
        if (metric_set_is_empty(reader->metrics))
            continue;
        gates->gate[count] = (struct gate){gates, reader};
        readers[count] = *reader;
        readers[count].read = read_gated;
        readers[count].state = &gates->gate[count];
        count++;
    }
    if (count > 0 && sensor->card.pm.status >= 0)
        readers[0].read = read_gated_tick;
    registry->add_readers(registry, device, NULL, readers, count);
}
