/* Intel's discrete GPUs, from the hwmon folder of the i915 and xe drivers. Neither driver has a
 * file for power or utilisation. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "sensors/backends.h"
#include "sensors/counter.h"
#include "sensors/drm_sensor.h"

enum { ENERGY_READER, GAUGE_READER };

/* The card's counter has stopped if the package's has moved this often without it. */
enum { STALLED_STEPS = 10 };

struct intel {
    struct drm_sensor sensor;
    struct registry *registry;
    struct sysfs_gauges gauges;

    struct counter card, package; /* the package is the chip, without the rest of the card */
    bool card_has_moved, follows_package, noted;
    int package_steps; /* since the card's counter last moved */
    int64_t last_package, energy, offset;
};

/* Channel 1 is the card and 2 the package. Each may have a sustained limit, a burst limit and a
 * default one. The critical limit is about twice those. A limit that is off reads 0. */
static const char *const limits[] = {"power1_max",  "power1_cap",       "power2_max",
                                     "power2_cap",  "power1_rated_max", "power2_rated_max",
                                     "power1_crit", "power2_crit"};

/* Data Center GPU Max 1350, 1450 and 1550. */
static const unsigned two_tile_models[] = {0x0b69, 0x0bd4, 0x0bd5, 0x0bd6, 0x0bd7, 0x0bd8};

static void note_stalled_card(struct intel *gpu)
{
    const struct device *device = &gpu->sensor.card.device;

    if (gpu->noted || gpu->package_steps < STALLED_STEPS)
        return;
    sensor_note(gpu->registry, device->id, "package-power",
                "The energy counter of GPU %d's card stands still, so its power and energy are "
                "those of its chip alone.",
                device->index);
    gpu->noted = true;
}

/* On some cards the card's counter never moves. The package's stands in for as long as that lasts,
 * with an offset that keeps the energy from jumping. */
static bool read_energy(void *state, struct reading *out)
{
    struct intel *gpu = state;
    struct reading card = {0}, package = {0};
    bool card_moved = counter_read(&gpu->card, &card);
    bool package_moved = counter_read(&gpu->package, &package);

    gpu->card_has_moved |= card_moved;
    gpu->package_steps = card_moved ? 0 : MIN(gpu->package_steps + package_moved, STALLED_STEPS);
    if (!gpu->follows_package && gpu->package_steps >= (gpu->card_has_moved ? STALLED_STEPS : 1)) {
        gpu->follows_package = true;
        gpu->offset = gpu->energy - gpu->last_package;
    }
    const struct reading *chosen = gpu->follows_package ? &package : &card;
    if (metric_set_has(chosen->known, METRIC_ENERGY)) {
        gpu->energy = chosen->value[METRIC_ENERGY] + gpu->offset;
        reading_set(out, METRIC_ENERGY, gpu->energy);
        reading_set(out, METRIC_POWER, reading_get(chosen, METRIC_POWER));
    }
    if (gpu->follows_package && card_moved) {
        gpu->follows_package = false;
        gpu->offset = gpu->energy - card.value[METRIC_ENERGY];
    }
    if (metric_set_has(package.known, METRIC_ENERGY))
        gpu->last_package = package.value[METRIC_ENERGY];
    note_stalled_card(gpu);
    return true;
}

static void open_files(struct drm_sensor *sensor)
{
    struct intel *gpu = (struct intel *)sensor;
    struct sysfs_gauges *gauges = &gpu->gauges;
    const struct drm_card *card = &sensor->card;
    int hwmon = card->hwmon;

    int first = sysfs_open(hwmon, "energy1_input"), second = sysfs_open(hwmon, "energy2_input");
    gpu->card = (struct counter){.fd = first < 0 ? second : first, .range = NAN};
    gpu->package = (struct counter){.fd = first < 0 ? -1 : second, .range = NAN};
    if (gpu->card.fd < 0)
        sensor->readers[ENERGY_READER].metrics = METRIC_SET_EMPTY;

    sysfs_gauges_add(gauges, METRIC_TEMP, sysfs_open_channel(hwmon, "temp", "pkg"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_TEMP, sysfs_open(hwmon, "temp1_input"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_MEM_TEMP, sysfs_open_channel(hwmon, "temp", "vram"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_SM_CLOCK, sysfs_open(card->card, "gt_act_freq_mhz"), 1);
    sysfs_gauges_add(gauges, METRIC_SM_CLOCK, sysfs_open(card->pci, "tile0/gt0/freq0/act_freq"), 1);
    for (size_t i = 0; i < LENGTH(limits); i++) {
        if (sysfs_read_number(hwmon, limits[i]) > 0)
            sysfs_gauges_add(gauges, METRIC_POWER_LIMIT, sysfs_open(hwmon, "%s", limits[i]), 1e-6);
    }
    sensor->readers[GAUGE_READER].metrics = gauges->metrics;
}

static void start(struct registry *registry, const struct drm_card *card)
{
    struct intel *gpu = memory_new(sizeof *gpu);

    gpu->registry = registry;
    gpu->sensor = (struct drm_sensor){
        .card = *card,
        .open = open_files,
        .readers[ENERGY_READER] = {"Reading an energy counter", read_energy,
                                   METRIC_SET(METRIC_ENERGY, METRIC_POWER), 100 * MICROSECOND,
                                   20 * MILLISECOND, gpu},
        .readers[GAUGE_READER] = {"Reading hwmon", sysfs_gauges_read, METRIC_SET(METRIC_TEMP),
                                  MILLISECOND, 100 * MILLISECOND, &gpu->gauges},
    };
    drm_sensor_start(&gpu->sensor, registry, card->device.id);
    registry->processes(registry, card->device.id, PROCESSES_COMPUTE, NULL, 0);
}

static int count_entries(int parent, const char *name, const char *pattern)
{
    int folder = sysfs_open(parent, "%s", name);
    struct sysfs_names names = sysfs_list(folder, pattern);

    free(names.list.at);
    sysfs_close(folder);
    return (int)names.list.count;
}

/* xe has a folder for each tile. i915 has one for each GT, and its discrete GPUs have one GT on a
 * tile. Older drivers have neither. */
static int count_tiles(const struct drm_card *card)
{
    int tiles = MAX(count_entries(card->pci, ".", "tile+([0-9])"),
                    count_entries(card->card, "gt", "gt+([0-9])"));

    for (size_t i = 0; tiles == 0 && i < LENGTH(two_tile_models); i++)
        tiles = card->model == two_tile_models[i] ? 2 : 0;
    return tiles;
}

static bool is_forbidden(const struct drm_card *card)
{
    int folder = sysfs_open(card->pci, "drm");
    struct sysfs_names names = sysfs_list(folder, "renderD+([0-9])");
    bool denied =
        names.list.count > 0 &&
        drm_is_render_node_denied((int)strtol(names.list.at->text + strlen("renderD"), NULL, 10));

    free(names.list.at);
    sysfs_close(folder);
    return denied;
}

void intel_find(void *state)
{
    struct registry *registry = state;
    struct drm_cards cards = drm_find(VENDOR_INTEL);
    int index = 0, ordinal = 0;

    FOR_EACH(card, cards.list) {
        struct device *device = &card->device;
        device->forbidden = is_forbidden(card);
        device->ordinal = device->forbidden ? -1 : ordinal++;
        /* A GPU with no hwmon is integrated graphics, which RAPL covers. */
        if (card->hwmon >= 0) {
            int tiles = count_tiles(card);
            device->index = index++;
            device->partitions = tiles > 1 ? tiles : -1;
            TEXT_FORMAT(device->name, "Intel GPU %04x", card->model);
            device->id = registry->add_device(registry, device);
        }
        if (card->hwmon >= 0 && device->id >= 0)
            start(registry, card);
        else
            drm_close(card);
    }
    free(cards.list.at);
}
