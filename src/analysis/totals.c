#include "analysis/totals.h"

#include <math.h>

#include "analysis/summary.h"
#include "base/units.h"
#include "model/device.h"

/* A die that has no power sensor of its own is metered by the one that shares its package. */
static bool is_counted(const struct summary *summary, const struct device_summary *gpu)
{
    FOR_EACH(other, summary->devices) {
        if ((*other)->in_job && (*other)->device.parent == gpu->device.id)
            return true;
    }
    return gpu->in_job;
}

/* Whether the figure of a GPU that is counted is for more than the job's part of the host. */
static bool is_shared(const struct summary *summary, const struct device_summary *gpu)
{
    FOR_EACH(other, summary->devices) {
        if ((*other)->device.kind == DEVICE_GPU && (*other)->device.parent == gpu->device.id &&
            (!(*other)->in_job || (*other)->shared))
            return true;
    }
    return !gpu->in_job || gpu->shared || gpu->device.integrated;
}

/* Two sources may meter the same parts, as RAPL and Cray's counters do. Only one is taken. */
static double add_meters(struct summary *summary, size_t from, size_t to, enum device_kind kind)
{
    double sum = NAN;
    enum vendor taken = VENDOR_NONE;

    for (size_t i = from; i < to; i++) {
        const struct device_summary *meter = summary->devices.at[i];
        if (meter->device.kind != kind || isnan(meter->energy.joules))
            continue;
        sum = stats_plus(meter->device.vendor == taken ? sum : NAN, meter->energy.joules);
        taken = meter->device.vendor;
        summary->energy.meter_gaps = MAX(summary->energy.meter_gaps, meter->energy.uncovered);
    }
    return sum;
}

static void add_host(struct summary *summary, size_t from, size_t to)
{
    struct energy_totals *totals = &summary->energy;
    double cpu = add_meters(summary, from, to, DEVICE_CPU);
    double dram = add_meters(summary, from, to, DEVICE_DRAM);
    double module = add_meters(summary, from, to, DEVICE_MODULE);
    double node = add_meters(summary, from, to, DEVICE_NODE);
    double parts = stats_plus(cpu, dram);

    for (size_t i = from; i < to; i++) {
        const struct device_summary *gpu = summary->devices.at[i];
        if (gpu->device.kind != DEVICE_GPU || isnan(gpu->energy.joules) ||
            !is_counted(summary, gpu))
            continue;
        totals->gpu = stats_plus(totals->gpu, gpu->energy.joules);
        double *part = summary->runs.list.count && is_shared(summary, gpu) ? &totals->gpu_shared
                                                                           : &totals->own;
        *part = stats_plus(*part, gpu->energy.joules);
        totals->of_host |= gpu->guessed || (gpu->unconditional && !gpu->used && !gpu->given);
        totals->gpus_with_gaps += gpu->energy.uncovered >= GAP_WORTH_TELLING;
        totals->longest_gaps = MAX(totals->longest_gaps, gpu->energy.uncovered);
        totals->above_idle += gpu->energy.above_idle_joules;
        totals->command += gpu->energy.command_joules;
        if (!gpu->device.integrated || isnan(cpu))
            parts = stats_plus(parts, gpu->energy.joules);
    }
    totals->cpu = stats_plus(totals->cpu, cpu);
    totals->dram = stats_plus(totals->dram, dram);
    totals->module = stats_plus(totals->module, module);
    totals->node = stats_plus(totals->node, node);
    totals->all = stats_plus(totals->all, !isnan(node) ? node : !isnan(module) ? module : parts);
}

static void add_gpu_notes(struct summary *summary, const struct device_summary *gpu)
{
    const struct energy *energy = &gpu->energy;
    struct gpu_name name = summary_gpu_name(summary, &gpu->device);
    struct sink *sink = &summary->sink;

    if (energy->counter_disagrees && energy->source == ENERGY_COUNTER)
        sink_note(sink, "readings-sparse",
                  "GPU %s's power readings add up to %s, but are too far apart to overrule its "
                  "energy counter, which is used. Its mean power may be as far off.",
                  name.text, units_joules(energy->integrated_joules).text);
    else if (energy->counter_disagrees)
        sink_note(sink, "counter-disagrees",
                  "GPU %s's energy counter gave %s but its power readings %s, which is used.",
                  name.text, units_joules(energy->counter_joules).text,
                  units_joules(energy->integrated_joules).text);
    if (energy->uncovered >= GAP_WORTH_TELLING && !isnan(energy->joules))
        sink_note(sink, "energy-gap", "GPU %s's energy leaves out %s in which it was not read.",
                  name.text, units_duration(energy->uncovered).text);
    if (gpu->device.parent >= 0)
        sink_note(
            sink, "shared-package",
            "A GPU with two dies reports the power of both on the first; it is counted once.");
    else if (isnan(energy->joules) && !isnan(summary->energy.gpu))
        sink_note(sink, "energy-unknown", "GPU %s's energy is unknown, and not in the total.",
                  name.text);
    summary->energy.gpus_unknown += gpu->device.parent < 0 && isnan(energy->joules);
    if (gpu->device.integrated)
        sink_note(sink, "integrated-gpu",
                  "GPU %s is part of the processor, whose power it reports.", name.text);
}

void totals_add_up(struct summary *summary)
{
    struct energy_totals *totals = &summary->energy;

    *totals = (struct energy_totals){.gpu = NAN,
                                     .cpu = NAN,
                                     .dram = NAN,
                                     .module = NAN,
                                     .node = NAN,
                                     .all = NAN,
                                     .gpu_shared = NAN,
                                     .own = NAN};
    for (size_t from = 0, to; from < summary->devices.count; from = to) {
        to = summary_host_end(summary, from);
        add_host(summary, from, to);
    }
    if (isnan(totals->gpu))
        totals->above_idle = totals->command = NAN;
    if (summary->runs.list.count == 0) {
        totals->own = totals->all;
        totals->of_host = true;
    }
    double rest = totals->all - (isnan(totals->own) ? 0 : totals->own);
    totals->shared = rest > 1e-9 * totals->all ? rest : NAN;
    FOR_EACH(device, summary->devices) {
        if ((*device)->in_job)
            add_gpu_notes(summary, *device);
    }
}

double totals_at_rate(double joules, double per_kilowatt_hour)
{
    return joules / (1000 * JOULES_PER_WATT_HOUR) * per_kilowatt_hour;
}
