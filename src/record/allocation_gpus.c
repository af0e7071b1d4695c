#include "record/allocation_gpus.h"

#include <string.h>

#include "base/text.h"
#include "model/device.h"

void allocation_gpus_init(struct allocation_gpus *gpus, const struct allocation *allocation)
{
    *gpus = (struct allocation_gpus){.vendor = allocation->vendor};
    for (char *rest = memory_checked(strdup(allocation->gpus)); rest;)
        ARRAY_PUSH(gpus->words, (struct allocation_word){.text = text_trim(strsep(&rest, ","))});
}

static struct allocation_gpu *get_gpu(struct allocation_gpus *gpus, int index)
{
    ARRAY_EXTEND(gpus->seen, index);
    return &gpus->seen.at[index];
}

static bool names_instance(struct allocation_gpus *gpus, const struct device *instance)
{
    bool named = false;

    FOR_EACH(word, gpus->words) {
        if (text_after(word->text, "MIG-") && device_named(instance, word->text))
            named = word->matched = true;
    }
    return named;
}

void allocation_gpus_count_instance(struct allocation_gpus *gpus, const struct device *instance)
{
    struct allocation_gpu *gpu = get_gpu(gpus, instance->index / MIG_INDICES_PER_GPU);

    gpu->parts++;
    gpu->parts_given += names_instance(gpus, instance);
}

static int first_number(const struct allocation_gpus *gpus, int index)
{
    int number = 0;

    for (int earlier = 0; earlier < index; earlier++)
        number += MAX(gpus->seen.at[earlier].parts, 1);
    return number;
}

static bool admit_gpu(struct allocation_gpus *gpus, struct device *device)
{
    struct allocation_gpu *gpu = get_gpu(gpus, device->index);

    if (device->vendor == VENDOR_AMD)
        gpu->parts = MAX(device->partitions, 0);
    int first = first_number(gpus, device->index), parts = MAX(gpu->parts, 1);
    int given = gpu->parts_given;
    FOR_EACH(word, gpus->words) {
        /* The old name of a MIG instance is MIG-GPU-<its GPU's UUID>/<instance>/<slice>. */
        const char *old_name = text_after(word->text, "MIG-");
        int64_t number;
        bool is_number = text_to_integer(word->text, &number);
        bool is_whole = !is_number && device_named(device, word->text);
        bool is_part = is_number ? number >= first && number < first + parts
                                 : old_name && *device->uuid && text_after(old_name, device->uuid);
        given += is_whole ? parts : is_part;
        word->matched |= is_whole || is_part;
    }
    device->given = given > 0;
    device->given_in_part = given > 0 && given < parts;
    return device->given;
}

bool allocation_gpus_admit(struct allocation_gpus *gpus, struct device *device)
{
    if (device->kind == DEVICE_MIG)
        return names_instance(gpus, device);
    if (device->kind != DEVICE_GPU)
        return device->kind == DEVICE_JOB;
    if (gpus->vendor == VENDOR_NONE)
        gpus->vendor = device->vendor;
    return device->vendor == gpus->vendor && admit_gpu(gpus, device);
}

bool allocation_gpus_check(const struct allocation_gpus *gpus, struct error *error)
{
    FOR_EACH(word, gpus->words) {
        if (!word->matched)
            return FAIL(error, "Slurm gave the job GPU %s, which was not found", word->text);
    }
    return true;
}
