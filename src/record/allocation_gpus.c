#include "record/allocation_gpus.h"

#include <string.h>

#include "base/text.h"
#include "model/device.h"

void allocation_gpus_init(struct allocation_gpus *gpus, const struct allocation *allocation)
{
    bool has_numbers = false;
    int64_t number;

    *gpus = (struct allocation_gpus){.vendor = allocation->vendor};
    for (char *rest = memory_checked(strdup(allocation->gpus)); rest;)
        ARRAY_PUSH(gpus->words, (struct allocation_word){.text = text_trim(strsep(&rest, ","))});
    FOR_EACH(word, gpus->words)
        has_numbers |= text_to_integer(word->text, &number);
    if (has_numbers)
        gpus->numbering = slurm_numbering_find(allocation->node);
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

void allocation_gpus_preview(struct allocation_gpus *gpus, const struct device *device)
{
    bool is_instance = device->kind == DEVICE_MIG;
    struct allocation_gpu *gpu =
        get_gpu(gpus, is_instance ? device->index / MIG_INDICES_PER_GPU : device->index);

    if (is_instance) {
        gpu->parts++;
        gpu->parts_given += names_instance(gpus, device);
    } else if (!device->lost) {
        if (!*gpus->nvidia.model)
            TEXT_COPY(gpus->nvidia.model, device->name);
        gpus->nvidia.models_differ |= !text_equal(gpus->nvidia.model, device->name);
        gpus->nvidia.minors_differ |= device->minor != device->index;
    }
}

static int first_number(const struct allocation_gpus *gpus, int index)
{
    int number = 0;

    for (int earlier = 0; earlier < index; earlier++)
        number += MAX(gpus->seen.at[earlier].parts, 1);
    return number;
}

/* Why the job's numbers could mean other GPUs than they do to nvidia-smi, or NULL. */
static const char *find_doubt(const struct allocation_gpus *gpus)
{
    const char *cuda_order = getenv("CUDA_DEVICE_ORDER");
    bool has_all = gpus->words.count == (size_t)first_number(gpus, (int)gpus->seen.count);

    if (gpus->vendor != VENDOR_NVIDIA || gpus->numbering.order == SLURM_ORDER_OF_FILES || has_all)
        return NULL;
    if (gpus->numbering.order == SLURM_ORDER_UNKNOWN)
        return gpus->nvidia.minors_differ || gpus->nvidia.models_differ
                   ? gpus->numbering.why_unknown.message
                   : NULL;
    return gpus->nvidia.models_differ && !(cuda_order && text_equal(cuda_order, "PCI_BUS_ID"))
               ? "the GPUs are of several models, so without ConstrainDevices that depends on the "
                 "job's CUDA_DEVICE_ORDER"
               : NULL;
}

/* How many of a GPU's `parts` one of Slurm's numbers gives to the job. */
static int parts_numbered(const struct allocation_gpus *gpus, const struct device *device,
                          int parts, int64_t number)
{
    if (gpus->numbering.order == SLURM_ORDER_OF_FILES) {
        const struct slurm_gpu_file *file =
            slurm_numbering_file_of(&gpus->numbering, number, device);
        return !file ? 0 : file->is_instance || device->partitions > 1 ? 1 : parts;
    }
    bool by_rocr = gpus->numbering.order == SLURM_ORDER_OF_RUNTIME &&
                   device->vendor == VENDOR_AMD && device->ordinal >= 0;
    int first = by_rocr ? device->ordinal : first_number(gpus, device->index);
    return !find_doubt(gpus) && number >= first && number < first + parts;
}

static int parts_named(const struct allocation_gpus *gpus, const struct device *device, int parts,
                       const char *word)
{
    /* The old name of a MIG instance is MIG-GPU-<its GPU's UUID>/<instance>/<slice>. */
    const char *old_name = text_after(word, "MIG-");
    int64_t number;

    if (text_to_integer(word, &number))
        return parts_numbered(gpus, device, parts, number);
    if (device_named(device, word))
        return parts;
    return old_name && *device->uuid && text_after(old_name, device->uuid);
}

static bool admit_gpu(struct allocation_gpus *gpus, struct device *device)
{
    struct allocation_gpu *gpu = get_gpu(gpus, device->index);

    if (device->vendor == VENDOR_AMD)
        gpu->parts = MAX(device->partitions, 0);
    int parts = MAX(gpu->parts, 1), given = gpu->parts_given;
    FOR_EACH(word, gpus->words) {
        int named = parts_named(gpus, device, parts, word->text);
        given += named;
        word->matched |= named > 0;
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
    const char *doubt = find_doubt(gpus);
    int64_t number;

    FOR_EACH(word, gpus->words) {
        if (doubt && text_to_integer(word->text, &number))
            return FAIL(error,
                        "which GPU Slurm means by %s cannot be told, so it is not recorded: %s",
                        word->text, doubt);
        if (!word->matched)
            return FAIL(error, "Slurm gave the job GPU %s, which was not found", word->text);
    }
    return true;
}
