#include "model/card.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* A pattern must match the whole name, since variants differ: an H100 NVL is not an H100 PCIe. */
/* clang-format off */
static const struct model {
    const char *pattern;
    int multiprocessors, compute_major, compute_minor;
    double teraflops[PRECISIONS];
    double gigabytes_per_s;
} models[] = {
    /*                                         FP64   FP32   TF32   FP16   BF16   FP8   GB/s */
    {"V100-SXM2-??GB",     80,  7, 0, {0,   7.8,  15.7,     0,   125,     0,    0},  900},
    {"V100-PCIE-??GB",     80,  7, 0, {0,     0,     0,     0,   112,     0,    0},    0},
    {"A100-SXM4-80GB",    108,  8, 0, {0,  19.5,  19.5,   156,   312,   312,    0}, 2039},
    {"A100 80GB PCIe",    108,  8, 0, {0,  19.5,  19.5,   156,   312,   312,    0}, 1935},
    {"A100-*-40GB",       108,  8, 0, {0,  19.5,  19.5,   156,   312,   312,    0}, 1555},
    {"A100[- ]*",         108,  8, 0, {0,  19.5,  19.5,   156,   312,   312,    0},    0},
    {"H100 80GB HBM3",    132,  9, 0, {0,    67,    67, 494.5,   989,   989, 1979}, 3350},
    {"H100 PCIe",         114,  9, 0, {0,    51,    51,   378,   756,   756, 1513}, 2000},
    {"H200",              132,  9, 0, {0,    67,    67, 494.5,   989,   989, 1979}, 4800},
    {"B200",              148, 10, 0, {0,     0,    80,  1125,  2250,  2250, 4500}, 8000},
    {"GB200",             152, 10, 0, {0,     0,     0,     0,  2500,  2500,    0},    0},
    {"L40S",              142,  8, 9, {0,   1.4,  91.6,   183,   362,   362,  733},  864},
    {"GeForce RTX 4090",  128,  8, 9, {0,   1.3,  82.6,  82.6,   165,   165,  330}, 1008},
    /* Each of its two dies is a device. */
    {"Instinct MI250X",   110,  9, 0, {0, 47.85,     0,     0, 191.5, 191.5,    0}, 1640},
    {"Instinct MI300X",   304,  9, 4, {0, 163.4, 163.4, 653.7,  1307,  1307, 2610}, 5300},
};
/* clang-format on */

static const struct model *find_model(const char *name)
{
    static const char *const brands[] = {"NVIDIA ", "Tesla ", "AMD "};

    for (size_t i = 0; i < LENGTH(brands); i++)
        name += text_after(name, brands[i]) ? strlen(brands[i]) : 0;
    for (size_t i = 0; i < LENGTH(models) && !strstr(name, "MIG"); i++) {
        if (fnmatch(models[i].pattern, name, 0) == 0)
            return &models[i];
    }
    return NULL;
}

struct card card_of(const struct device *gpu, bool is_divided)
{
    struct card card = {gpu->multiprocessors, gpu->compute_major, gpu->compute_minor, {0}, 0};
    const struct model *model = is_divided ? NULL : find_model(gpu->name);

    if (!model || (card.multiprocessors > 0 && card.multiprocessors != model->multiprocessors))
        return card;
    card = (struct card){model->multiprocessors,
                         model->compute_major,
                         model->compute_minor,
                         {0},
                         model->gigabytes_per_s * 1e9};
    for (int precision = 0; precision < PRECISIONS; precision++)
        card.peaks[precision] = model->teraflops[precision] * 1e12;
    return card;
}
