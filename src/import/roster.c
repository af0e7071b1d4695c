#include "import/roster.h"

#include <string.h>

#include "base/text.h"

/* The best name that both have decides. */
static bool is_about(const struct row *row, int index, const struct member *member)
{
    const struct device *a = &row->gpu, *b = &member->device;

    if (b->kind != DEVICE_GPU || (*a->host && *b->host && !text_equal(a->host, b->host)))
        return false;
    if (*a->uuid && *b->uuid && !text_equal(a->uuid, b->uuid))
        return false;
    if (*a->pci && *b->pci)
        return text_equal(a->pci, b->pci);
    if (index >= 0)
        return index == b->index;
    if (*row->bus && *member->bus)
        return text_equal(row->bus, member->bus);
    if (*row->bus && *b->pci)
        return strtol(row->bus, NULL, 16) == strtol(strchr(b->pci, ':') + 1, NULL, 16);
    if (*a->uuid && *b->uuid)
        return true;
    return *a->serial && text_equal(a->serial, b->serial);
}

static int take_position(struct roster *roster, const struct row *row)
{
    bool paused = roster->pause && row->stamp_is_own &&
                  stamp_since(row->stamp, roster->previous) >= roster->pause / 10 * 9;

    if (row->begins_burst || paused || roster->position >= roster->burst_size)
        roster->position = 0;
    if (row->stamp_is_own)
        roster->previous = row->stamp.time;
    return (int)roster->position++;
}

static struct member *add_member(struct roster *roster, struct device device)
{
    device.id = (int)roster->members.count;
    ARRAY_PUSH(roster->members,
               (struct member){.device = device,
                               .last = UNKNOWN,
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
    int index = row_names_its_gpu(row) ? row->gpu.index : take_position(roster, row);
    int gpus = 0;

    FOR_EACH(member, roster->members) {
        if (is_about(row, index, member))
            return member;
        gpus += member->device.kind == DEVICE_GPU && text_equal(member->device.host, row->gpu.host);
    }
    /* After a plain table, which has no UUIDs, CSV rows come in the table's order. */
    FOR_EACH(member, roster->members) {
        const struct device *known = &member->device;
        if (index < 0 && known->kind == DEVICE_GPU && !*row->gpu.pci && !*known->uuid &&
            !*known->serial && !*member->bus)
            return member;
    }
    struct device device = row->gpu;
    device.index = index >= 0 ? index : gpus;
    return add_member(roster, device);
}

static int find_instance(struct roster *roster, const struct device *gpu, const struct row *row)
{
    struct device device =
        device_new(DEVICE_MIG, VENDOR_NVIDIA, gpu->index % 10000 * 100 + row->slot);

    device.parent = gpu->id;
    device.instance = row->instance;
    FOR_EACH(member, roster->members) {
        if (member->device.parent == device.parent && member->device.index == device.index)
            return member->device.id;
    }
    return add_member(roster, device)->device.id;
}

int roster_find(struct roster *roster, const struct row *row)
{
    struct member *member = find_gpu(roster, row);

    LEARN(member, row, name);
    LEARN(member, row, uuid);
    LEARN(member, row, pci);
    LEARN(member, row, serial);
    LEARN(member, row, vbios);
    LEARN(member, row, driver);
    if (*row->bus)
        TEXT_COPY(member->bus, row->bus);
    return row->kind == ROW_INSTANCE ? find_instance(roster, &member->device, row)
                                     : member->device.id;
}

void roster_free(struct roster *roster)
{
    FOR_EACH(member, roster->members)
        table_free(&member->table);
    free(roster->members.at);
}
