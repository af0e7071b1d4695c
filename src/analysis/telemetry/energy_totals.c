#include "analysis/telemetry/energy_totals.h"

#include <math.h>

#include "base/units.h"
#include "model/device.h"

/* What a GPU's power reading includes beside its own die. A second die in its package has no power
 * sensor, and names this GPU as its parent. */
struct package {
    bool has_jobs_die;   /* so the reading counts, even if the first die is not the job's */
    bool has_others_die; /* so the reading is for more than the job's part of the host */
};

/* Returns an array by device id, for free(). */
static struct package *find_packages(const struct result *result)
{
    struct package *packages = memory_new(result->telemetry.by_id.count * sizeof *packages);

    FOR_EACH(slot, result->telemetry.devices) {
        const struct device_result *die = *slot;
        if (die->device.kind != DEVICE_GPU || !result_device(result, die->device.parent))
            continue;
        packages[die->device.parent].has_jobs_die |= die->in_job;
        packages[die->device.parent].has_others_die |= !die->in_job || die->shared;
    }
    return packages;
}

/* Two sources may meter the same parts, as RAPL and Cray's counters do. Only one is taken. */
static double add_meters(struct result *result, size_t from, size_t to, enum device_kind kind)
{
    double sum = NAN;
    enum vendor taken = VENDOR_NONE;

    for (size_t i = from; i < to; i++) {
        const struct device_result *meter = result->telemetry.devices.at[i];
        if (meter->device.kind != kind || isnan(meter->energy.joules))
            continue;
        sum = add_known(meter->device.vendor == taken ? sum : NAN, meter->energy.joules);
        taken = meter->device.vendor;
        result->telemetry.energy.meter_gaps =
            MAX(result->telemetry.energy.meter_gaps, meter->energy.uncovered);
    }
    return sum;
}

static void add_host(struct result *result, const struct package *packages, size_t from, size_t to)
{
    struct energy_totals *totals = &result->telemetry.energy;
    double cpu = add_meters(result, from, to, DEVICE_CPU);
    double dram = add_meters(result, from, to, DEVICE_DRAM);
    double module = add_meters(result, from, to, DEVICE_MODULE);
    double node = add_meters(result, from, to, DEVICE_NODE);
    double parts = add_known(cpu, dram);

    for (size_t i = from; i < to; i++) {
        const struct device_result *gpu = result->telemetry.devices.at[i];
        const struct package *package = &packages[gpu->device.id];
        if (gpu->device.kind != DEVICE_GPU || isnan(gpu->energy.joules) ||
            !(gpu->in_job || package->has_jobs_die))
            continue;
        bool shared =
            package->has_others_die || !gpu->in_job || gpu->shared || gpu->device.integrated;
        totals->gpu = add_known(totals->gpu, gpu->energy.joules);
        double *part =
            result->telemetry.runs.list.count && shared ? &totals->gpu_shared : &totals->own;
        *part = add_known(*part, gpu->energy.joules);
        totals->of_host |= gpu->guessed || (gpu->whole_host && !gpu->used && !gpu->given);
        totals->gpus_with_gaps += gpu->energy.uncovered >= GAP_WORTH_TELLING;
        totals->longest_gaps = MAX(totals->longest_gaps, gpu->energy.uncovered);
        totals->above_idle += gpu->energy.above_idle_joules;
        totals->command += gpu->energy.command_joules;
        if (!gpu->device.integrated || isnan(cpu))
            parts = add_known(parts, gpu->energy.joules);
    }
    totals->cpu = add_known(totals->cpu, cpu);
    totals->dram = add_known(totals->dram, dram);
    totals->module = add_known(totals->module, module);
    totals->node = add_known(totals->node, node);
    totals->all = add_known(totals->all, !isnan(node) ? node : !isnan(module) ? module : parts);
}

static void add_gpu_notes(struct result *result, struct sink *notes,
                          const struct device_result *gpu)
{
    const struct energy *energy = &gpu->energy;
    struct gpu_name name = result_gpu_name(result, &gpu->device);

    if (energy->counter_disagrees && energy->source == ENERGY_COUNTER)
        sink_note(notes, "readings-sparse",
                  "GPU %s's power readings add up to %s, but are too far apart to overrule its "
                  "energy counter, which is used. Its mean power may be as far off.",
                  name.text, units_joules(energy->integrated_joules).text);
    else if (energy->counter_disagrees)
        sink_note(notes, "counter-disagrees",
                  "GPU %s's energy counter gave %s but its power readings %s, which is used.",
                  name.text, units_joules(energy->counter_joules).text,
                  units_joules(energy->integrated_joules).text);
    if (energy->uncovered >= GAP_WORTH_TELLING && !isnan(energy->joules))
        sink_note(notes, "energy-gap", "GPU %s's energy leaves out %s in which it was not read.",
                  name.text, units_duration(energy->uncovered).text);
    if (gpu->device.parent >= 0)
        sink_note(
            notes, "shared-package",
            "A GPU with two dies reports the power of both on the first; it is counted once.");
    else if (isnan(energy->joules) && !isnan(result->telemetry.energy.gpu))
        sink_note(notes, "energy-unknown", "GPU %s's energy is unknown, and not in the total.",
                  name.text);
    result->telemetry.energy.gpus_unknown += gpu->device.parent < 0 && isnan(energy->joules);
    if (gpu->device.integrated)
        sink_note(notes, "integrated-gpu",
                  "GPU %s is part of the processor, whose power it reports.", name.text);
}

void energy_totals_add_up(struct result *result, struct sink *notes)
{
    struct energy_totals *totals = &result->telemetry.energy;
    struct package *packages = find_packages(result);

    *totals = (struct energy_totals){.gpu = NAN,
                                     .cpu = NAN,
                                     .dram = NAN,
                                     .module = NAN,
                                     .node = NAN,
                                     .all = NAN,
                                     .gpu_shared = NAN,
                                     .own = NAN};
    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        to = result_host_end(result, from);
        add_host(result, packages, from, to);
    }
    free(packages);
    if (isnan(totals->gpu))
        totals->above_idle = totals->command = NAN;
    if (result->telemetry.runs.list.count == 0) {
        totals->own = totals->all;
        totals->of_host = true;
    }
    double rest = totals->all - (isnan(totals->own) ? 0 : totals->own);
    totals->shared = rest > 1e-9 * totals->all ? rest : NAN;
    /* A live view shows no energy, and its result has only the job's last minute. */
    FOR_EACH(device, result->telemetry.devices) {
        if ((*device)->in_job && !result->is_live)
            add_gpu_notes(result, notes, *device);
    }
}
