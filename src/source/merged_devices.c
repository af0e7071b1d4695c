#include "source/merged_devices.h"

#include "base/text.h"
#include "model/device.h"

enum { KEYS_MAX = 3 };

/* Two devices that are the same share a key: of the UUID, of the host and PCI address, or of the
 * host and index. Each rank has processes of its own, so a DEVICE_JOB has no key. */
static size_t find_keys(const struct device *device, uint64_t keys[KEYS_MAX])
{
    uint64_t host = text_hash(device->kind, device->host);
    size_t count = 0;

    if (device->kind == DEVICE_JOB)
        return 0;
    if (*device->uuid)
        keys[count++] = text_hash(device->kind, device->uuid) >> 1;
    if (*device->host && *device->pci)
        keys[count++] = text_hash(host, device->pci) >> 1;
    if (*device->host)
        keys[count++] = (host >> 2) + map_key((int32_t)device->vendor, device->index);
    return count;
}

int merged_devices_match(struct merged_devices *devices, const struct device *device, int source)
{
    uint64_t keys[KEYS_MAX];
    int id = (int)devices->list.count;

    for (size_t i = find_keys(device, keys); i-- > 0;) {
        const int64_t *first = map_find(&devices->first_links, keys[i]);
        for (size_t at = first ? (size_t)*first : 0; at; at = devices->links.at[at - 1].next) {
            int candidate = devices->links.at[at - 1].id;
            const struct merged_device *known = &devices->list.at[candidate];
            if (candidate < id && known->source != source && device_same(&known->device, device))
                id = candidate;
        }
    }
    if (id == (int)devices->list.count)
        ARRAY_PUSH(devices->list, (struct merged_device){.last_sample = -1});
    devices->list.at[id].source = source;
    return id;
}

static bool is_among(uint64_t key, const uint64_t *keys, size_t count)
{
    while (count > 0 && keys[count - 1] != key)
        count--;
    return count > 0;
}

void merged_devices_define(struct merged_devices *devices, const struct device *device)
{
    struct device *known = &devices->list.at[device->id].device;
    uint64_t keys[KEYS_MAX], earlier[KEYS_MAX];
    size_t earlier_count = find_keys(known, earlier);

    for (size_t i = find_keys(device, keys); i-- > 0;) {
        if (is_among(keys[i], earlier, earlier_count))
            continue;
        int64_t *first = map_get_or_add(&devices->first_links, keys[i]);
        ARRAY_PUSH(devices->links, (struct device_link){device->id, (size_t)*first});
        *first = (int64_t)devices->links.count;
    }
    *known = *device;
}

void merged_devices_free(struct merged_devices *devices)
{
    free(devices->list.at);
    map_free(&devices->first_links);
    free(devices->links.at);
}
