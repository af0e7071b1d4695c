#include "sensors/drm.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { PCI_AMD = 0x1002, PCI_INTEL = 0x8086, VEGA_DOWNSTREAM_PORT = 0x1471 };

static void get_uevent(const char *uevent, const char *key, char *value, size_t size)
{
    const char *line = strstr(uevent, key);
    text_copy(value, size, line ? line + strlen(key) : "");
    value[strcspn(value, "\n")] = '\0';
}

/* Returns the PCI vendor id. */
static unsigned long identify(struct drm_card *card)
{
    char uevent[1024], id[32], text[256];
    char *model;

    sysfs_read_text(card->pci, uevent, sizeof uevent, "uevent");
    get_uevent(uevent, "DRIVER=", card->device.driver, sizeof card->device.driver);
    get_uevent(uevent, "PCI_SLOT_NAME=", text, sizeof text);
    if (!device_set_pci(&card->device, text)) {
        ssize_t size = readlinkat(card->card, "device", text, sizeof text - 1);
        text[MAX(size, 0)] = '\0';
        device_set_pci(&card->device, text_basename(text));
    }

    get_uevent(uevent, "PCI_ID=", id, sizeof id);
    unsigned long vendor = strtoul(id, &model, 16);
    if (*model == ':') {
        card->model = (unsigned)strtoul(model + 1, NULL, 16);
        return vendor;
    }
    card->model = (unsigned)fmax(sysfs_read_number(card->pci, "device"), 0);
    return (unsigned long)fmax(sysfs_read_number(card->pci, "vendor"), 0);
}

/* i915 has one for the card, and one for each GT, named as in "i915_gt0". */
static int open_hwmon(int pci)
{
    int parent = sysfs_open(pci, "hwmon"), hwmon = -1;
    struct sysfs_names names = sysfs_list(parent, "hwmon*");

    FOR_EACH(folder, names.list) {
        char name[32];
        sysfs_read_text(parent, name, sizeof name, "%s/name", folder->text);
        if (hwmon < 0 && !strstr(name, "_gt"))
            hwmon = sysfs_open(parent, "%s", folder->text);
    }
    free(names.list.at);
    sysfs_close(parent);
    return hwmon;
}

void drm_close_folders(struct drm_card *card)
{
    sysfs_close(card->card);
    sysfs_close(card->pci);
    sysfs_close(card->hwmon);
    card->card = card->pci = card->hwmon = -1;
}

void drm_close(struct drm_card *card)
{
    drm_close_folders(card);
    sysfs_close(card->pm.status);
    sysfs_close(card->pm.usage);
}

struct drm_cards drm_find(enum vendor vendor)
{
    struct drm_cards cards = {0};
    int drm = file_open("%s/class/drm", sysfs_root());
    struct sysfs_names names = sysfs_list(drm, "card+([0-9])");

    FOR_EACH(name, names.list) {
        struct drm_card card = {.device = device_new(DEVICE_GPU, vendor, -1), .hwmon = -1};
        card.card = sysfs_open(drm, "%s", name->text);
        card.pci = sysfs_open(card.card, "device");
        if (identify(&card) != (vendor == VENDOR_AMD ? PCI_AMD : PCI_INTEL)) {
            drm_close_folders(&card);
            continue;
        }
        card.hwmon = open_hwmon(card.pci);
        runtime_pm_open(&card.pm, card.pci);

        size_t at = cards.list.count;
        ARRAY_PUSH(cards.list, card);
        for (; at > 0 && strcmp(cards.list.at[at - 1].device.pci, card.device.pci) > 0; at--)
            cards.list.at[at] = cards.list.at[at - 1];
        cards.list.at[at] = card;
    }
    FOR_EACH(card, cards.list)
        card->device.index = (int)(card - cards.list.at);
    free(names.list.at);
    sysfs_close(drm);
    return cards;
}

/* Opening the node would wake the GPU. access() asks the device cgroup too, which answers EPERM.
 * A file mode that shuts us out (EACCES) or a missing /dev/dri says nothing of one GPU: such a
 * process only watches. */
bool drm_is_render_node_denied(int minor)
{
    int folder = file_open("%s/../dev/dri", sysfs_root());
    char name[32];

    TEXT_FORMAT(name, "renderD%d", minor);
    bool denied = folder >= 0 && faccessat(folder, name, R_OK | W_OK, 0) != 0 &&
                  (errno == EPERM || errno == ENOENT);
    sysfs_close(folder);
    return denied;
}

/* The speed files are in GT/s: 2.5, 5, 8, and from there doubling with each generation. */
static void to_generation(struct reading *reading, enum metric metric)
{
    int64_t speed = reading_get(reading, metric);
    if (speed != UNKNOWN)
        reading_set(reading, metric, speed <= 3 ? 1 : speed <= 5 ? 2 : lround(log2((double)speed)));
}

bool drm_read_link(void *link, struct reading *out)
{
    bool again = sysfs_gauges_read(link, out);
    to_generation(out, METRIC_PCIE_GEN);
    to_generation(out, METRIC_PCIE_GEN_MAX);
    return again;
}

/* Most cards have a PCIe switch of their own. The GPU's link then ends at that switch and says
 * nothing of the slot: Intel's reads generation 1 with one lane, and AMD's its best. */
static int open_outer_port(const struct drm_card *card)
{
    bool amd = card->device.vendor == VENDOR_AMD;
    bool own_bridge = sysfs_read_number(card->pci, "../vendor") == (amd ? PCI_AMD : PCI_INTEL) ||
                      (amd && sysfs_read_number(card->pci, "../device") == VEGA_DOWNSTREAM_PORT);

    /* A root port has no device above it. */
    if (own_bridge && sysfs_read_number(card->pci, "../../vendor") > 0)
        return sysfs_open(card->pci, "../..");
    return amd ? sysfs_open(card->pci, ".") : -1;
}

void drm_open_link(const struct drm_card *card, struct sysfs_gauges *link)
{
    int port = open_outer_port(card);

    sysfs_gauges_add(link, METRIC_PCIE_GEN, sysfs_open(port, "current_link_speed"), 1);
    sysfs_gauges_add(link, METRIC_PCIE_WIDTH, sysfs_open(port, "current_link_width"), 1);
    sysfs_gauges_add(link, METRIC_PCIE_GEN_MAX, sysfs_open(port, "max_link_speed"), 1);
    sysfs_gauges_add(link, METRIC_PCIE_WIDTH_MAX, sysfs_open(port, "max_link_width"), 1);
    sysfs_close(port);
}
