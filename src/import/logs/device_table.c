#include "import/logs/device_table.h"

#include <string.h>

#include "base/text.h"

static bool differ(const char *a, const char *b)
{
    return *a && *b && !text_equal(a, b);
}

static bool is_on_same_host(const struct row *row, const struct log_device *entry)
{
    const char *a = row->gpu.host, *b = entry->device.host;

    return *a && *b ? text_equal(a, b) : row->place == entry->place;
}

/* The best name that both have decides. A UUID or a serial number holds across ranks, but a board
 * with two GPUs has one serial number, and a log that was made anonymous may have one UUID. */
static bool is_about(const struct row *row, const struct log_device *entry)
{
    const struct device *a = &row->gpu, *b = &entry->device;

    if (b->kind != DEVICE_GPU || differ(a->uuid, b->uuid) || differ(a->serial, b->serial))
        return false;
    bool same_uuid = *a->uuid && *b->uuid, same_serial = *a->serial && *b->serial;
    if (same_uuid && row->stream != entry->series.stream)
        return true;
    if (!same_uuid && !same_serial && !is_on_same_host(row, entry))
        return false;
    if (*a->pci && *b->pci)
        return text_equal(a->pci, b->pci);
    if (a->index >= 0)
        return a->index == b->index;
    if (*row->bus && *entry->bus)
        return text_equal(row->bus, entry->bus);
    if (*row->bus && *b->pci)
        return strtol(row->bus, NULL, 16) == strtol(strchr(b->pci, ':') + 1, NULL, 16);
    return same_uuid || same_serial;
}

static struct log_device *add_entry(struct device_table *table, struct device device,
                                    const struct row *row)
{
    device.id = (int)table->list.count;
    ARRAY_PUSH(table->list,
               (struct log_device){.device = device,
                                   .place = row->place,
                                   .line = row->line,
                                   .series.stream = row->stream,
                                   .table.samples = {.device = device.id, .ticks = true}});
    return &table->list.at[device.id];
}

static void learn(struct log_device *entry, char *known, size_t size, const char *said)
{
    if (*known || !*said)
        return;
    text_copy(known, size, said);
    entry->announced = false;
}

#define LEARN(entry, row, field) \
    learn(entry, (entry)->device.field, sizeof(entry)->device.field, (row)->gpu.field)

static struct log_device *find_gpu(struct device_table *table, const struct row *row)
{
    struct log_device *without_uuid = NULL;
    int gpus = 0;

    /* GPUs come in the same order each time, so the search starts where it last ended. */
    size_t from = table->list.count ? table->list.at[table->last].next : 0;
    for (size_t i = 0; i < table->list.count; i++) {
        struct log_device *entry = &table->list.at[(from + i) % table->list.count];
        if (!is_about(row, entry))
            continue;
        if (!*row->gpu.uuid || *entry->device.uuid)
            return entry;
        /* Another rank may have shown this UUID already. */
        without_uuid = without_uuid ? without_uuid : entry;
    }
    if (without_uuid)
        return without_uuid;
    FOR_EACH(entry, table->list) {
        const struct device *known = &entry->device;
        if (row->gpu.index >= 0 || known->kind != DEVICE_GPU || !is_on_same_host(row, entry))
            continue;
        /* After a plain table, which has no UUIDs, CSV rows come in the table's order. */
        if (!*row->gpu.pci && !*known->uuid && !*known->serial && !*entry->bus)
            return entry;
        gpus++;
    }
    struct device device = row->gpu;
    device.index = device.index >= 0 ? device.index : gpus;
    return add_entry(table, device, row);
}

static struct log_device *find_instance(struct device_table *table, const struct device *gpu,
                                        const struct row *row)
{
    struct device device =
        device_new(DEVICE_MIG, VENDOR_NVIDIA, gpu->index % 10000 * 100 + row->slot);

    device.parent = gpu->id;
    device.instance = row->instance;
    TEXT_COPY(device.host, gpu->host);
    FOR_EACH(entry, table->list) {
        if (entry->device.parent == device.parent && entry->device.index == device.index)
            return entry;
    }
    return add_entry(table, device, row);
}

struct log_device *device_table_find(struct device_table *table, const struct row *row)
{
    struct log_device *entry = find_gpu(table, row);

    table->list.at[table->last].next = (size_t)entry->device.id;
    table->last = (size_t)entry->device.id;
    LEARN(entry, row, host);
    LEARN(entry, row, name);
    LEARN(entry, row, uuid);
    LEARN(entry, row, pci);
    LEARN(entry, row, serial);
    LEARN(entry, row, vbios);
    LEARN(entry, row, driver);
    if (*row->bus)
        TEXT_COPY(entry->bus, row->bus);
    return row->kind == ROW_INSTANCE ? find_instance(table, &entry->device, row) : entry;
}

void device_table_free(struct device_table *table)
{
    FOR_EACH(entry, table->list) {
        table_free(&entry->table);
        free(entry->series.interleaving.window.at);
    }
    free(table->list.at);
}
