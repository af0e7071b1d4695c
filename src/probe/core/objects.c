#include "probe/core/objects.h"

#include <stddef.h>

struct lookup {
    int skip;
    const void *address; /* if the lookup is by that */
    struct object *found;
};

const ElfW(Phdr) * object_segment(const struct object *object, uint32_t type, const void *address)
{
    for (int i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == type &&
            address_range_holds(object_range(object, &object->segments[i]), address))
            return &object->segments[i];
    }
    return NULL;
}

/* Only copies, since the loader's lock is held here. */
static int match(struct dl_phdr_info *info, size_t size, void *opaque)
{
    struct lookup *lookup = opaque;

    (void)size;
    *lookup->found =
        (struct object){info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return lookup->address ? object_segment(lookup->found, PT_LOAD, lookup->address) != NULL
                           : lookup->skip-- == 0;
}

bool object_at_index(int index, struct object *object)
{
    return dl_iterate_phdr(match, &(struct lookup){index, NULL, object});
}

bool object_at_address(const void *address, struct object *object)
{
    return address && dl_iterate_phdr(match, &(struct lookup){0, address, object});
}

static int count(struct dl_phdr_info *info, size_t size, void *opaque)
{
    struct object_counts *counts = opaque;

    (void)size;
    *counts = (struct object_counts){counts->present + 1, info->dlpi_adds};
    return 0;
}

struct object_counts objects_count(void)
{
    struct object_counts counts = {0};

    dl_iterate_phdr(count, &counts);
    return counts;
}

static int take_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
    (void)size;
    *(unsigned long long *)unloads = info->dlpi_subs;
    return 1;
}

unsigned long long objects_ever_unloaded(void)
{
    unsigned long long unloads = 0;

    dl_iterate_phdr(take_unloads, &unloads);
    return unloads;
}

struct address_range objects_segment_at(const void *address)
{
    struct object object;

    return object_at_address(address, &object)
               ? object_range(&object, object_segment(&object, PT_LOAD, address))
               : (struct address_range){(uintptr_t)address, 1};
}
