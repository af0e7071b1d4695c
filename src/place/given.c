#include "place/given.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/device.h"

/* A host's devices, as one process sees them. */
struct sight {
    struct device *devices;
    size_t count;
    const struct buffer *environment;
};

/* GPUs in the order in which a runtime numbers them. */
struct order {
    ARRAY(struct device *) gpus;
    bool certain;
    bool cut_by_doubt; /* a list had an index while it was not */
};

static int compare_places(const void *a, const void *b)
{
    const struct device *x = *(struct device *const *)a, *y = *(struct device *const *)b;
    return x->ordinal != y->ordinal ? x->ordinal - y->ordinal : x->index - y->index;
}

/* CUDA puts the fastest GPU first, which is the PCI order only if they are all alike. */
static struct order runtime_order(const struct sight *sight, enum vendor vendor)
{
    struct order order = {.certain = true};
    const char *cuda_order = text_variable(sight->environment, "CUDA_DEVICE_ORDER");
    bool by_bus = cuda_order && text_equal(cuda_order, "PCI_BUS_ID");

    for (struct device *device = sight->devices; device < sight->devices + sight->count; device++) {
        if (device->kind != DEVICE_GPU || device->vendor != vendor)
            continue;
        ARRAY_PUSH(order.gpus, device);
        if (vendor == VENDOR_NVIDIA)
            order.certain &= by_bus || text_equal(device->name, order.gpus.at[0]->name);
    }
    if (order.gpus.at)
        qsort(order.gpus.at, order.gpus.count, sizeof(struct device *), compare_places);
    return order;
}

static struct device *find(const struct order *order, const char *word, const struct sight *sight)
{
    int64_t index;

    if (text_to_integer(word, &index))
        return order->certain && index >= 0 && (size_t)index < order->gpus.count
                   ? order->gpus.at[index]
                   : NULL;
    for (struct device *device = sight->devices; device < sight->devices + sight->count; device++) {
        if (device->kind == DEVICE_MIG && device_named(device, word))
            return &sight->devices[device->parent];
    }
    FOR_EACH(gpu, order->gpus) {
        /* The old name of a MIG instance is MIG-GPU-<its GPU's UUID>/<instance>/<slice>. */
        const char *old_name = text_after(word, "MIG-");
        if (device_named(*gpu, word) ||
            (old_name && *(*gpu)->uuid && text_after(old_name, (*gpu)->uuid)))
            return *gpu;
    }
    return NULL;
}

/* Keeps the GPUs that `list` names. As in CUDA, a bad entry ends it and a repeat voids it. */
static void narrow(struct order *order, const char *list, const struct sight *sight)
{
    struct order kept = {.certain = true};
    char *copy = memory_checked(strdup(list));

    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        struct device *gpu = find(order, text_trim(word), sight);
        bool repeated = false;
        kept.cut_by_doubt |= !order->certain && isdigit((unsigned char)*word) && !gpu;
        FOR_EACH(earlier, kept.gpus)
            repeated |= *earlier == gpu && !text_after(word, "MIG-");
        if (repeated)
            kept.gpus.count = 0;
        if (!gpu || repeated)
            break;
        ARRAY_PUSH(kept.gpus, gpu);
    }
    free(copy);
    free(order->gpus.at);
    *order = kept;
}

/* Slurm numbers the node's GPUs. Where a cgroup hides the others, those left are all the job's. */
static bool narrow_by_slurm(struct order *order, const struct sight *sight)
{
    const char *list = text_variable(sight->environment, "SLURM_STEP_GPUS");
    size_t listed = 1;

    if (!list)
        list = text_variable(sight->environment, "SLURM_JOB_GPUS");
    if (!list || !*list)
        return false;
    for (const char *at = list; *at; at++)
        listed += *at == ',';
    order->certain = true;
    if (listed != order->gpus.count)
        narrow(order, list, sight);
    return true;
}

/* The GPUs of one vendor that the environment leaves, in the runtime's order. Returns whether any
 * variable had a say. */
static bool find_visible(const struct sight *sight, enum vendor vendor, struct order *order)
{
    bool alone = vendor != VENDOR_INTEL;

    for (const struct device *device = sight->devices;
         vendor == VENDOR_AMD && device < sight->devices + sight->count; device++)
        alone &= device->kind != DEVICE_GPU || device->vendor != VENDOR_NVIDIA;
    /* HIP chooses among the GPUs that ROCr leaves it, and honours CUDA's variable too. */
    const char *outer =
        text_variable(sight->environment, vendor == VENDOR_AMD     ? "ROCR_VISIBLE_DEVICES"
                                          : vendor == VENDOR_INTEL ? "ZE_AFFINITY_MASK"
                                                                   : "CUDA_VISIBLE_DEVICES");
    const char *inner =
        vendor == VENDOR_AMD ? text_variable(sight->environment, "HIP_VISIBLE_DEVICES") : NULL;

    *order = runtime_order(sight, vendor);
    /* Inside a job's cgroup, CUDA's indices count only the job's GPUs. Slurm's count the node's. */
    if (sight->environment && alone && text_variable(sight->environment, "SLURM_STEP_GPUS"))
        return narrow_by_slurm(order, sight);
    if (!inner && !outer && alone)
        inner = text_variable(sight->environment, "CUDA_VISIBLE_DEVICES");
    if (outer)
        narrow(order, outer, sight);
    if (inner)
        narrow(order, inner, sight);
    return outer || inner || (alone && narrow_by_slurm(order, sight));
}

void given_mark(struct device *devices, size_t count, const struct buffer *environment)
{
    for (struct device *device = devices; device < devices + count; device++)
        device->given = false;
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        struct order order;
        bool listed = find_visible(&(struct sight){devices, count, environment}, vendor, &order);
        FOR_EACH(gpu, order.gpus)
            (*gpu)->given = listed;
        free(order.gpus.at);
    }
}

bool given_positions(struct device *devices, size_t count, int *positions)
{
    bool certain = true;

    for (size_t i = 0; i < count; i++)
        positions[i] = -1;
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        struct order order;
        find_visible(&(struct sight){devices, count, NULL}, vendor, &order);
        FOR_EACH(gpu, order.gpus)
            positions[(*gpu)->id] = (int)(gpu - order.gpus.at);
        certain &= !order.cut_by_doubt;
        free(order.gpus.at);
    }
    return certain;
}

bool given_perhaps(const struct device *gpu)
{
    static const char *const variables[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                            "CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};
    bool listed = false, named = false;

    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *list = getenv(variables[i]);
        char *copy = list ? memory_checked(strdup(list)) : NULL;
        int64_t ordinal;
        listed |= copy != NULL;
        for (char *rest = copy, *word; (word = strsep(&rest, ","));)
            named |= device_named(gpu, text_trim(word)) || text_after(word, "MIG-") ||
                     (text_to_integer(word, &ordinal) && ordinal == gpu->ordinal);
        free(copy);
    }
    return listed ? named : getenv("SLURM_STEP_GPUS") != NULL;
}
