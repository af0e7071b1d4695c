/* AMD GPUs, straight from sysfs: ROCm's libraries cost fifty times as much and change their ABI.
 * The plain files come first, since other tools show those; gpu_metrics fills in what they lack. */
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "sensors/amdgpu_kfd.h"
#include "sensors/amdgpu_table.h"
#include "sensors/backends.h"
#include "sensors/drm_sensor.h"

enum { TABLE_MAX_SIZE = 4096, MODEL_MI250X = 0x7408, MODEL_MI250 = 0x740c };

enum { POWER_FILES, POWER_TABLE, GAUGE_FILES, GAUGE_TABLE, SLOW_FILES, ENERGY_TABLE };

#define POWER_AND_ENERGY METRIC_SET(METRIC_POWER, METRIC_ENERGY)

/* Some of the metrics in gpu_metrics. */
struct table_part {
    int fd;
    struct metric_set metrics;
};

struct amdgpu {
    struct drm_sensor sensor;
    bool has_power;
    struct sysfs_gauges power, gauges, slow_gauges;
    struct table_part table_power, table_gauges, table_energy;
};

static void read_whole_table(int fd, struct reading *out)
{
    uint8_t bytes[TABLE_MAX_SIZE];
    ssize_t size = fd < 0 ? -1 : pread(fd, bytes, sizeof bytes, 0);

    out->known = METRIC_SET_EMPTY;
    amdgpu_table_parse(bytes, (size_t)MAX(size, 0), out);
}

static bool read_table(void *state, struct reading *out)
{
    struct table_part *part = state;
    struct reading table;

    read_whole_table(part->fd, &table);
    FOR_EACH_METRIC(metric, part->metrics)
        reading_set(out, metric, reading_get(&table, metric));
    return true;
}

/* MI200 has only the average and MI300 only the current power. */
static void open_power(const struct drm_card *card, struct sysfs_gauges *power)
{
    sysfs_gauges_add(power, METRIC_POWER, sysfs_open(card->hwmon, "power1_input"), 1e-6);
    sysfs_gauges_add(power, METRIC_POWER, sysfs_open(card->hwmon, "power1_average"), 1e-6);
}

/* The driver gives 0 when the firmware has no figure. */
static bool read_power(void *state, struct reading *out)
{
    struct reading hwmon = {0};
    bool again = sysfs_gauges_read(state, &hwmon);
    int64_t power = reading_get(&hwmon, METRIC_POWER);

    reading_set(out, METRIC_POWER, power > 0 ? power : UNKNOWN);
    return again;
}

static void open_gauges(const struct drm_card *card, struct amdgpu *gpu)
{
    struct sysfs_gauges *gauges = &gpu->gauges;
    int pci = card->pci, hwmon = card->hwmon;

    sysfs_gauges_add(gauges, METRIC_UTIL, sysfs_open(pci, "gpu_busy_percent"), 1);
    sysfs_gauges_add(gauges, METRIC_MEM_UTIL, sysfs_open(pci, "mem_busy_percent"), 1);
    sysfs_gauges_add(gauges, METRIC_MEM_USED, sysfs_open(pci, "mem_info_vram_used"), 1);
    sysfs_gauges_add(gauges, METRIC_MEM_TOTAL, sysfs_open(pci, "mem_info_vram_total"), 1);
    sysfs_gauges_add(gauges, METRIC_TEMP, sysfs_open_channel(hwmon, "temp", "junction"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_TEMP, sysfs_open(hwmon, "temp1_input"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_SM_CLOCK, sysfs_open_channel(hwmon, "freq", "sclk"), 1e-6);
    sysfs_gauges_add(gauges, METRIC_MEM_CLOCK, sysfs_open_channel(hwmon, "freq", "mclk"), 1e-6);

    gauges = &gpu->slow_gauges;
    sysfs_gauges_add(gauges, METRIC_MEM_TEMP, sysfs_open_channel(hwmon, "temp", "mem"), 1e-3);
    sysfs_gauges_add(gauges, METRIC_FAN, sysfs_open(hwmon, "pwm1"), 100.0 / 255);
    if (sysfs_read_number(hwmon, "power1_cap") > 0)
        sysfs_gauges_add(gauges, METRIC_POWER_LIMIT, sysfs_open(hwmon, "power1_cap"), 1e-6);
}

/* Stops reading the files that hold no number, where gpu_metrics has the same metric. */
static void drop_unreadable(struct sysfs_gauges *gauges, struct metric_set in_table)
{
    gauges->metrics = metric_set_difference(gauges->metrics,
                                            metric_set_intersection(gauges->unreadable, in_table));
}

static void open_files(struct drm_sensor *sensor)
{
    struct amdgpu *gpu = (struct amdgpu *)sensor;
    const struct drm_card *card = &sensor->card;
    int table = sysfs_open(card->pci, "gpu_metrics");
    struct reading offered;

    if (gpu->has_power)
        open_power(card, &gpu->power);
    open_gauges(card, gpu);
    read_whole_table(table, &offered);

    struct metric_set lacking = offered.known;
    if (!gpu->has_power)
        lacking = metric_set_difference(lacking, POWER_AND_ENERGY);
    drop_unreadable(&gpu->power, offered.known);
    drop_unreadable(&gpu->gauges, offered.known);
    lacking = metric_set_difference(lacking, gpu->power.metrics);
    lacking = metric_set_difference(lacking, gpu->gauges.metrics);
    lacking = metric_set_difference(lacking, gpu->slow_gauges.metrics);
    gpu->table_power =
        (struct table_part){table, metric_set_intersection(lacking, METRIC_SET(METRIC_POWER))};
    gpu->table_energy =
        (struct table_part){table, metric_set_intersection(lacking, METRIC_SET(METRIC_ENERGY))};
    gpu->table_gauges =
        (struct table_part){table, metric_set_difference(lacking, POWER_AND_ENERGY)};

    sensor->readers[POWER_FILES].metrics = gpu->power.metrics;
    sensor->readers[POWER_TABLE].metrics = gpu->table_power.metrics;
    sensor->readers[GAUGE_FILES].metrics = gpu->gauges.metrics;
    sensor->readers[GAUGE_TABLE].metrics = gpu->table_gauges.metrics;
    sensor->readers[SLOW_FILES].metrics = gpu->slow_gauges.metrics;
    sensor->readers[ENERGY_TABLE].metrics = gpu->table_energy.metrics;
}

static void start(struct registry *registry, int id, const struct drm_card *card, bool has_power)
{
    const int64_t fast = 10 * MICROSECOND, slow = MILLISECOND, period = 100 * MILLISECOND;
    const struct metric_set power = has_power ? METRIC_SET(METRIC_POWER) : METRIC_SET_EMPTY;
    struct amdgpu *gpu = memory_new(sizeof *gpu);

    gpu->has_power = has_power;
    gpu->sensor = (struct drm_sensor){
        .card = *card,
        .open = open_files,
        .readers[POWER_FILES] = {"Reading hwmon's power", read_power, power, fast, 0, &gpu->power},
        .readers[POWER_TABLE] = {"Reading gpu_metrics", read_table, power, fast, 0,
                                 &gpu->table_power},
        .readers[GAUGE_FILES] = {"Reading sysfs", sysfs_gauges_read, METRIC_SET(METRIC_UTIL), slow,
                                 period, &gpu->gauges},
        .readers[GAUGE_TABLE] = {"Reading gpu_metrics", read_table, METRIC_SET(METRIC_UTIL), slow,
                                 period, &gpu->table_gauges},
        .readers[SLOW_FILES] = {"Reading hwmon", sysfs_gauges_read, METRIC_SET(METRIC_POWER_LIMIT),
                                2 * slow, 0, &gpu->slow_gauges},
        .readers[ENERGY_TABLE] = {"Reading gpu_metrics", read_table, METRIC_SET(METRIC_ENERGY),
                                  2 * slow, SECOND, &gpu->table_energy},
    };
    drm_sensor_start(&gpu->sensor, registry, id);
}

/* An MI250 or MI250X is two dies. The first reports the power of both; the second reports 0 or
 * nothing, and must not be counted from its gpu_metrics either. Suspended dies cannot be asked,
 * and are taken in pairs. */
static bool reports_power(const struct drm_card *card, bool follows_first_die)
{
    if (card->model != MODEL_MI250X && card->model != MODEL_MI250)
        return true;
    if (runtime_pm_is_suspended(&card->pm))
        return !follows_first_die;
    return fmax(sysfs_read_number(card->hwmon, "power1_input"),
                sysfs_read_number(card->hwmon, "power1_average")) > 0;
}

/* The driver has these texts at hand, and does not wake the GPU for them. */
static void identify(struct drm_card *card)
{
    struct device *device = &card->device;
    char text[64];

    sysfs_read_text(card->pci, device->name, sizeof device->name, "product_name");
    if (!*device->name)
        TEXT_FORMAT(device->name, "AMD GPU %04x", card->model);
    sysfs_read_text(card->pci, device->serial, sizeof device->serial, "serial_number");
    sysfs_read_text(card->pci, device->vbios, sizeof device->vbios, "vbios_version");
    sysfs_read_text(card->pci, text, sizeof text, "unique_id");
    if (strtoull(text, NULL, 16) != 0)
        TEXT_FORMAT(device->uuid, "GPU-%s", text);

    /* Only APUs have a format of 2 or more, and they are not suspended. */
    uint8_t header[4];
    int table = runtime_pm_is_suspended(&card->pm) ? -1 : sysfs_open(card->pci, "gpu_metrics");
    device->integrated = table >= 0 && read(table, header, sizeof header) == sizeof header &&
                         (header[2] == 2 || header[2] == 3);
    sysfs_close(table);
}

/* A lone node counts as a partition too if ROCm may know it by another UUID than the package's:
 * where a cgroup hides the other partitions, or where KFD gives it an id of its own. */
static int count_partitions(const struct drm_card *card, const struct kfd_gpu *kfd)
{
    const char *package_id = text_after(card->device.uuid, "GPU-");
    char mode[16] = "";

    if (!runtime_pm_is_suspended(&card->pm))
        sysfs_read_text(card->pci, mode, sizeof mode, "current_compute_partition");
    bool split = kfd->node_ids.count > 1 || (*mode && !text_equal(mode, "SPX")) ||
                 (package_id && kfd->unique_id && kfd->unique_id != strtoull(package_id, NULL, 16));
    return split && kfd->node_ids.count > 0 ? (int)kfd->node_ids.count : -1;
}

void amdgpu_find(void *state)
{
    struct registry *registry = state;
    struct drm_cards cards = drm_find(VENDOR_AMD);
    bool last_has_power = false;
    int last_id = -1;

    FOR_EACH(card, cards.list) {
        struct kfd_gpu *kfd = kfd_find(card->device.pci);
        bool follows_first_die = last_has_power && card[-1].model == card->model;
        bool has_power = reports_power(card, follows_first_die);

        identify(card);
        card->device.ordinal = kfd->ordinal;
        card->device.partitions = count_partitions(card, kfd);
        card->device.forbidden = kfd->hidden;
        if (!has_power && follows_first_die)
            card->device.parent = last_id;
        last_id = registry->add_device(registry, &card->device);
        last_has_power = has_power;
        if (last_id < 0) {
            drm_close(card);
            free(kfd->node_ids.at);
            free(kfd);
            continue;
        }
        start(registry, last_id, card, has_power);
        kfd_add_processes(registry, last_id, kfd);
    }
    free(cards.list.at);
}
