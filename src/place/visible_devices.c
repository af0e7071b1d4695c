#include "place/visible_devices.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "model/device.h"

/* A host's devices, as one process sees them. */
struct view {
    const struct device *devices;
    size_t count;
    const struct buffer *environment;
    bool order_unknown; /* the runtime's order is unknown, so indices cannot be resolved */
};

/* What a runtime does with a list that names a device twice. */
enum repeat { REPEAT_VOIDS_LIST, REPEAT_ENDS_LIST, REPEAT_IS_SKIPPED };

static bool is_set_to(const struct buffer *environment, const char *name, const char *value)
{
    const char *text = text_variable(environment, name);
    return text && text_equal(text, value);
}

bool visible_devices_mask_numbers_cards(const struct buffer *environment)
{
    return is_set_to(environment, "ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
}

static bool is_gpu_of(const struct device *device, enum vendor vendor)
{
    return device->kind == DEVICE_GPU && device->vendor == vendor;
}

static int compare_ordinals(const void *a, const void *b)
{
    const struct device *x = *(const struct device *const *)a,
                        *y = *(const struct device *const *)b;
    return x->ordinal != y->ordinal ? x->ordinal - y->ordinal : x->index - y->index;
}

/* What the runtime would show with no variable set. Where the driver gives ordinals, a GPU without
 * one is unknown to the runtime. */
static struct visible_devices enumerate(const struct view *view, enum vendor vendor)
{
    ARRAY(const struct device *) gpus = {0};
    struct visible_devices all = {0};
    bool whole = vendor == VENDOR_INTEL && visible_devices_mask_numbers_cards(view->environment);
    /* Level Zero puts integrated graphics last, unless it is told to keep to the PCI order. Those
     * are not among the devices, but they do have ordinals. */
    bool skips = vendor == VENDOR_INTEL &&
                 is_set_to(view->environment, "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1");

    ARRAY_RESERVE(gpus, 1);
    for (const struct device *gpu = view->devices; gpu < view->devices + view->count; gpu++) {
        if (is_gpu_of(gpu, vendor) && !gpu->forbidden)
            ARRAY_PUSH(gpus, gpu);
    }
    qsort((void *)gpus.at, gpus.count, sizeof(struct device *), compare_ordinals);
    for (size_t i = 0; i < gpus.count; i++) {
        const struct device *gpu = gpus.at[i];
        int parts = whole ? 0 : MAX(gpu->partitions, 0);
        int skipped = skips ? MAX(gpu->ordinal - (int)i, 0) : 0;
        if (gpu->ordinal < 0 && gpus.at[gpus.count - 1]->ordinal >= 0)
            continue;
        for (int part = parts ? 0 : -1; part < parts; part++) {
            struct logical_gpu logical = {(int)(gpu - view->devices), part,
                                          (int)all.list.count + skipped};
            ARRAY_PUSH(all.list, logical);
        }
    }
    free((void *)gpus.at);
    return all;
}

static bool has_uuid(const struct view *view, const struct device *gpu, const char *word)
{
    /* The old name of a MIG instance is MIG-GPU-<its GPU's UUID>/<instance>/<slice>. */
    const char *old_name = text_after(word, "MIG-");

    for (const struct device *mig = view->devices; mig < view->devices + view->count; mig++) {
        if (mig->kind == DEVICE_MIG && mig->parent == gpu->id && device_named(mig, word))
            return true;
    }
    return device_named(gpu, word) || (old_name && *gpu->uuid && text_after(old_name, gpu->uuid));
}

/* `word` is an index into `from`, or a UUID. */
static const struct logical_gpu *find(const struct view *view, const struct visible_devices *from,
                                      const char *word)
{
    int64_t index;

    if (text_to_integer(word, &index))
        return !view->order_unknown && index >= 0 && (size_t)index < from->list.count
                   ? &from->list.at[index]
                   : NULL;
    FOR_EACH(gpu, from->list) {
        if (has_uuid(view, &view->devices[gpu->device], word))
            return gpu;
    }
    return NULL;
}

/* Keeps the devices that `list` names, in its order. A bad entry ends it. */
static void narrow(const struct view *view, struct visible_devices *visible, const char *list,
                   enum repeat repeat)
{
    struct visible_devices kept = {.listed = true};
    char *copy = memory_checked(strdup(list));

    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        word = text_trim(word);
        const struct logical_gpu *gpu = find(view, visible, word);
        bool repeated = false;
        if (!gpu) {
            kept.in_doubt = view->order_unknown && isdigit((unsigned char)*word);
            break;
        }
        FOR_EACH(earlier, kept.list)
            repeated |= earlier->number == gpu->number;
        if (!repeated) {
            ARRAY_PUSH(kept.list, *gpu);
        } else if (repeat != REPEAT_IS_SKIPPED && !text_after(word, "MIG-")) {
            kept.list.count = repeat == REPEAT_VOIDS_LIST ? 0 : kept.list.count;
            break;
        }
    }
    free(copy);
    free(visible->list.at);
    *visible = kept;
}

/* Slurm numbers the node's GPUs. Where a cgroup hides some, those left are all the job's. */
static void narrow_by_slurm(struct view view, enum vendor vendor, struct visible_devices *visible)
{
    const char *list = text_variable(view.environment, "SLURM_STEP_GPUS");
    bool confined = false;
    size_t listed = 1;

    if (!list)
        list = text_variable(view.environment, "SLURM_JOB_GPUS");
    if (!list || !*list)
        return;
    for (const char *at = list; *at; at++)
        listed += *at == ',';
    for (const struct device *gpu = view.devices; gpu < view.devices + view.count; gpu++)
        confined |= is_gpu_of(gpu, vendor) && gpu->forbidden;
    view.order_unknown = false;
    visible->listed = true;
    if (!confined && listed < visible->list.count)
        narrow(&view, visible, list, REPEAT_IS_SKIPPED);
}

/* A process in a job's cgroup counts only the job's GPUs, and we may see more. Slurm's variable
 * counts the node's. */
static bool is_in_another_step(const struct view *view)
{
    return view->environment && text_variable(view->environment, "SLURM_STEP_GPUS");
}

static void narrow_as_cuda(struct view view, struct visible_devices *visible)
{
    const char *list = text_variable(view.environment, "CUDA_VISIBLE_DEVICES"), *model = NULL;

    /* CUDA puts the fastest GPU first, which is the PCI order only if they are all alike. */
    FOR_EACH(gpu, visible->list) {
        const struct device *device = &view.devices[gpu->device];
        model = model || device->lost ? model : device->name;
        view.order_unknown |= !device->lost && !text_equal(device->name, model);
    }
    view.order_unknown &= !is_set_to(view.environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    if (list && !is_in_another_step(&view))
        narrow(&view, visible, list, REPEAT_VOIDS_LIST);
    else
        narrow_by_slurm(view, VENDOR_NVIDIA, visible);
}

/* HIP chooses among the devices that ROCr leaves it, by its own variable or else by CUDA's. */
static void narrow_as_rocm(struct view view, struct visible_devices *visible)
{
    const char *rocr = text_variable(view.environment, "ROCR_VISIBLE_DEVICES");
    const char *hip = text_variable(view.environment, "HIP_VISIBLE_DEVICES");
    const char *cuda = text_variable(view.environment, "CUDA_VISIBLE_DEVICES");
    bool alone = true; /* Beside an NVIDIA GPU, CUDA's and Slurm's lists are meant for that. */

    for (const struct device *gpu = view.devices; gpu < view.devices + view.count; gpu++)
        alone &= !is_gpu_of(gpu, VENDOR_NVIDIA);
    /* Slurm puts one list into every vendor's variable, and does not mean it twice. */
    if (!hip && alone && cuda && !(rocr && text_equal(rocr, cuda)))
        hip = cuda;
    if (alone && (is_in_another_step(&view) || (!rocr && !hip))) {
        narrow_by_slurm(view, VENDOR_AMD, visible);
        return;
    }
    if (rocr)
        narrow(&view, visible, rocr, REPEAT_ENDS_LIST);
    if (hip)
        narrow(&view, visible, hip, REPEAT_IS_SKIPPED);
}

/* Whether the mask has the entry FIRST, or FIRST.TILE if `tile` is not negative. */
static bool mask_has(const char *mask, int first, int tile)
{
    for (const char *entry = mask; entry; entry = strchr(entry, ',')) {
        char *end;
        entry += *entry == ',';
        if (strtol(entry, &end, 10) == first && end > entry &&
            (*end == '.' ? tile >= 0 && strtol(end + 1, NULL, 10) == tile : tile < 0))
            return true;
    }
    return false;
}

/* Level Zero keeps its own order whatever the mask's is, passes over bad entries, and takes an
 * empty mask for none. CARD.TILE is believed in any hierarchy: new drivers ignore it unless that is
 * COMPOSITE, but old ones know no other. */
static void narrow_as_level_zero(struct view view, struct visible_devices *visible)
{
    const char *mask = text_variable(view.environment, "ZE_AFFINITY_MASK");
    struct visible_devices kept = {.listed = true};
    int later_tiles = 0; /* tiles seen so far beyond each card's first */

    if (!mask || !*mask)
        return;
    FOR_EACH(gpu, visible->list) {
        int tiles = view.devices[gpu->device].partitions;
        later_tiles += gpu->part > 0;
        int card = gpu->number - later_tiles;
        if (mask_has(mask, gpu->number, -1) ||
            ((gpu->part >= 0 || tiles < 2) && mask_has(mask, card, MAX(gpu->part, 0)))) {
            ARRAY_PUSH(kept.list, *gpu);
            continue;
        }
        for (int tile = 0; gpu->part < 0 && tile < tiles; tile++) {
            if (mask_has(mask, card, tile))
                ARRAY_PUSH(kept.list, (struct logical_gpu){gpu->device, tile, card});
        }
    }
    free(visible->list.at);
    *visible = kept;
}

struct visible_devices visible_devices_list(const struct device *devices, size_t count,
                                            enum vendor vendor, const struct buffer *environment)
{
    struct view view = {devices, count, environment, false};
    struct visible_devices visible = enumerate(&view, vendor);

    if (vendor == VENDOR_NVIDIA)
        narrow_as_cuda(view, &visible);
    else if (vendor == VENDOR_AMD)
        narrow_as_rocm(view, &visible);
    else
        narrow_as_level_zero(view, &visible);
    return visible;
}

static void mark_part(struct device *gpu, int part)
{
    enum { PARTS_MAX = 62 };

    if (part >= 0)
        gpu->given_parts |= INT64_C(1) << part % PARTS_MAX;
}

static void mark_mig_instances(struct device *devices, size_t count, const char *list)
{
    char *copy = memory_checked(strdup(list ? list : ""));

    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        for (const struct device *mig = devices; mig < devices + count; mig++) {
            if (mig->kind == DEVICE_MIG && text_after(word, "MIG-") && device_named(mig, word))
                mark_part(&devices[mig->parent], mig->index % MIG_INDICES_PER_GPU);
        }
    }
    free(copy);
}

void visible_devices_mark(struct device *devices, size_t count, const struct buffer *environment)
{
    for (struct device *device = devices; device < devices + count; device++) {
        device->given = false;
        device->given_parts = 0;
    }
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        struct visible_devices visible = visible_devices_list(devices, count, vendor, environment);
        FOR_EACH(gpu, visible.list) {
            devices[gpu->device].given = visible.listed;
            mark_part(&devices[gpu->device], visible.listed ? gpu->part : -1);
        }
        free(visible.list.at);
    }
    mark_mig_instances(devices, count, text_variable(environment, "CUDA_VISIBLE_DEVICES"));
}
