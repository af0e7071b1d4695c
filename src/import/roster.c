#include "import/roster.h"

#include <string.h>

#include "base/text.h"

static bool differ(const char *a, const char *b)
{
    return *a && *b && !text_equal(a, b);
}

static bool is_on_same_host(const struct row *row, const struct member *member)
{
    const char *a = row->gpu.host, *b = member->device.host;

    return *a && *b ? text_equal(a, b) : row->place == member->place;
}

/* The best name that both have decides. A UUID or a serial number holds across ranks, but a board
 * with two GPUs has one serial number, and a log that was made anonymous may have one UUID. */
static bool is_about(const struct row *row, const struct member *member)
{
    const struct device *a = &row->gpu, *b = &member->device;

    if (b->kind != DEVICE_GPU || differ(a->uuid, b->uuid) || differ(a->serial, b->serial))
        return false;
    bool same_uuid = *a->uuid && *b->uuid, same_serial = *a->serial && *b->serial;
    if (same_uuid && row->stream != member->series.stream)
        return true;
    if (!same_uuid && !same_serial && !is_on_same_host(row, member))
        return false;
    if (*a->pci && *b->pci)
        return text_equal(a->pci, b->pci);
    if (a->index >= 0)
        return a->index == b->index;
    if (*row->bus && *member->bus)
        return text_equal(row->bus, member->bus);
    if (*row->bus && *b->pci)
        return strtol(row->bus, NULL, 16) == strtol(strchr(b->pci, ':') + 1, NULL, 16);
    return same_uuid || same_serial;
}

static struct member *add_member(struct roster *roster, struct device device, const struct row *row)
{
    device.id = (int)roster->members.count;
    ARRAY_PUSH(roster->members,
               (struct member){.device = device,
                               .place = row->place,
                               .line = row->line,
                               .series.stream = row->stream,
                               .table.samples = {.device = device.id, .ticks = true}});
    return &roster->members.at[device.id];
}

static void learn(struct member *member, char *known, size_t size, const char *said)
{
    if (*known || !*said)
        return;
    text_copy(known, size, said);
    member->announced = false;
}

#define LEARN(member, row, field) \
    learn(member, (member)->device.field, sizeof(member)->device.field, (row)->gpu.field)

static struct member *find_gpu(struct roster *roster, const struct row *row)
{
    struct member *without_uuid = NULL;
    int gpus = 0;

    /* GPUs come in the same order each time, so the search starts where it last ended. */
    size_t from = roster->members.count ? roster->members.at[roster->last].next : 0;
    for (size_t i = 0; i < roster->members.count; i++) {
        struct member *member = &roster->members.at[(from + i) % roster->members.count];
        if (!is_about(row, member))
            continue;
        if (!*row->gpu.uuid || *member->device.uuid)
            return member;
        /* Another rank may have shown this UUID already. */
        without_uuid = without_uuid ? without_uuid : member;
    }
    if (without_uuid)
        return without_uuid;
    FOR_EACH(member, roster->members) {
        const struct device *known = &member->device;
        if (row->gpu.index >= 0 || known->kind != DEVICE_GPU || !is_on_same_host(row, member))
            continue;
        /* After a plain table, which has no UUIDs, CSV rows come in the table's order. */
        if (!*row->gpu.pci && !*known->uuid && !*known->serial && !*member->bus)
            return member;
        gpus++;
    }
    struct device device = row->gpu;
    device.index = device.index >= 0 ? device.index : gpus;
    return add_member(roster, device, row);
}

static struct member *find_instance(struct roster *roster, const struct device *gpu,
                                    const struct row *row)
{
    struct device device =
        device_new(DEVICE_MIG, VENDOR_NVIDIA, gpu->index % 10000 * 100 + row->slot);

    device.parent = gpu->id;
    device.instance = row->instance;
    TEXT_COPY(device.host, gpu->host);
    FOR_EACH(member, roster->members) {
        if (member->device.parent == device.parent && member->device.index == device.index)
            return member;
    }
    return add_member(roster, device, row);
}

struct member *roster_find(struct roster *roster, const struct row *row)
{
    struct member *member = find_gpu(roster, row);

    roster->members.at[roster->last].next = (size_t)member->device.id;
    roster->last = (size_t)member->device.id;
    LEARN(member, row, host);
    LEARN(member, row, name);
    LEARN(member, row, uuid);
    LEARN(member, row, pci);
    LEARN(member, row, serial);
    LEARN(member, row, vbios);
    LEARN(member, row, driver);
    if (*row->bus)
        TEXT_COPY(member->bus, row->bus);
    return row->kind == ROW_INSTANCE ? find_instance(roster, &member->device, row) : member;
}

void roster_free(struct roster *roster)
{
    FOR_EACH(member, roster->members) {
        table_free(&member->table);
        free(member->series.interleaving.window.at);
    }
    free(roster->members.at);
}
