/* AMD GPUs, straight from sysfs: ROCm's libraries cost fifty times as much and change their ABI.
 * The plain files come first, since other tools show those; gpu_metrics fills in what they lack. */
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "sensors/amdgpu_kfd.h"
#include "sensors/amdgpu_table.h"
#include "sensors/drm.h"

enum { TABLE_MAX_SIZE = 4096, MODEL_MI250X = 0x7408, MODEL_MI250 = 0x740c };

#define POWER_AND_ENERGY (METRIC_BIT(POWER) | METRIC_BIT(ENERGY))

/* Some of the metrics in gpu_metrics. */
struct table_part {
    int fd;
    uint64_t metrics;
};

struct amdgpu {
    struct sysfs_gauges power, gauges, slow_gauges;
    struct table_part table_power, table_gauges, table_energy;
};

static void read_whole_table(int fd, struct reading *out)
{
    uint8_t bytes[TABLE_MAX_SIZE];
    ssize_t size = fd < 0 ? -1 : pread(fd, bytes, sizeof bytes, 0);

    out->known = 0;
    amdgpu_table_parse(bytes, (size_t)MAX(size, 0), out);
}

static bool read_table(void *state, struct reading *out)
{
    struct table_part *part = state;
    struct reading table;

    read_whole_table(part->fd, &table);
    for (uint64_t left = part->metrics; left; left &= left - 1) {
        enum metric metric = (enum metric)__builtin_ctzll(left);
        reading_set(out, metric, reading_get(&table, metric));
    }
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

static void add_readers(struct registry *registry, int id, const struct drm_card *card,
                        bool has_power)
{
    struct amdgpu *gpu = memory_new(sizeof *gpu);
    int table = sysfs_open(card->pci, "gpu_metrics");
    struct reading offered;

    if (has_power)
        open_power(card, &gpu->power);
    open_gauges(card, gpu);
    read_whole_table(table, &offered);
    gpu->power.metrics &= ~(gpu->power.dormant & offered.known);
    gpu->gauges.metrics &= ~(gpu->gauges.dormant & offered.known);
    uint64_t lacking =
        offered.known & ~(gpu->power.metrics | gpu->gauges.metrics | gpu->slow_gauges.metrics |
                          (has_power ? 0 : POWER_AND_ENERGY));
    gpu->table_power = (struct table_part){table, lacking & METRIC_BIT(POWER)};
    gpu->table_energy = (struct table_part){table, lacking & METRIC_BIT(ENERGY)};
    gpu->table_gauges = (struct table_part){table, lacking & ~POWER_AND_ENERGY};

    const int64_t fast = 10 * MICROSECOND, slow = MILLISECOND, period = 100 * MILLISECOND;
    const struct reader all[] = {
        {"Reading hwmon's power", read_power, gpu->power.metrics, fast, 0, &gpu->power},
        {"Reading sysfs", sysfs_gauges_read, gpu->gauges.metrics, slow, period, &gpu->gauges},
        {"Reading hwmon", sysfs_gauges_read, gpu->slow_gauges.metrics, 2 * slow, 0,
         &gpu->slow_gauges},
        {"Reading gpu_metrics", read_table, gpu->table_power.metrics, fast, 0, &gpu->table_power},
        {"Reading gpu_metrics", read_table, gpu->table_gauges.metrics, slow, period,
         &gpu->table_gauges},
        {"Reading gpu_metrics", read_table, gpu->table_energy.metrics, 2 * slow, SECOND,
         &gpu->table_energy},
    };
    struct reader useful[LENGTH(all)];
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(all); i++) {
        if (all[i].metrics)
            useful[count++] = all[i];
    }
    registry->add_readers(registry, id, gpu, useful, count);
}

/* An MI250 or MI250X is two dies. The first reports the power of both; the second reports 0 or
 * nothing, and must not be counted from its gpu_metrics either. */
static bool reports_power(const struct drm_card *card)
{
    double watts = fmax(sysfs_read_number(card->hwmon, "power1_input"),
                        sysfs_read_number(card->hwmon, "power1_average"));
    bool two_dies = card->model == MODEL_MI250X || card->model == MODEL_MI250;
    return !two_dies || watts > 0;
}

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

    /* Only APUs have a format of 2 or more. */
    uint8_t header[4];
    int table = sysfs_open(card->pci, "gpu_metrics");
    device->integrated = table >= 0 && read(table, header, sizeof header) == sizeof header &&
                         (header[2] == 2 || header[2] == 3);
    sysfs_close(table);
}

void amdgpu_find(void *state)
{
    struct registry *registry = state;
    struct drm_cards cards = drm_find(VENDOR_AMD);
    int first_die = -1;

    FOR_EACH(card, cards.list) {
        struct kfd_gpu *kfd = kfd_find(card->device.pci);
        bool has_power = reports_power(card);

        identify(card);
        card->device.ordinal = kfd->ordinal;
        if (!has_power && card > cards.list.at && card[-1].model == card->model)
            card->device.parent = first_die;
        int id = registry->add_device(registry, &card->device);
        first_die = has_power ? id : -1;
        if (id < 0) {
            free(kfd->node_ids.at);
            free(kfd);
            continue;
        }
        add_readers(registry, id, card, has_power);
        drm_add_link(registry, id, card);
        kfd_add_processes(registry, id, kfd);
    }
    drm_close(&cards);
}
