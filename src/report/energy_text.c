#include "report/energy_text.h"

#include <math.h>

#include "analysis/result/summary.h"
#include "base/units.h"

static const char *energy_method(const struct result *result)
{
    bool counter = false, integrated = false;

    FOR_EACH(gpu, result->telemetry.devices) {
        counter |= (*gpu)->in_job && (*gpu)->energy.source == ENERGY_COUNTER;
        integrated |= (*gpu)->in_job && (*gpu)->energy.source == ENERGY_INTEGRATED;
    }
    if (counter && integrated)
        return "by hardware counters and integrated power";
    return counter ? "by the hardware counter" : "by integrated power";
}

static const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

void energy_text_add_caveats(const struct result *result, struct buffer *out)
{
    const struct energy_totals *energy = &result->telemetry.energy;

    if (energy->of_host && result->telemetry.runs.list.count)
        buffer_add_text(out, "; the host's, not known to be the job's");
    if (energy->gpu_shared >= energy->gpu)
        buffer_add_text(out, "; shared with other work");
    else if (!isnan(energy->gpu_shared))
        buffer_printf(out, "; %s of it shared with other work",
                      units_joules(energy->gpu_shared).text);
    if (energy->gpus_with_gaps)
        buffer_printf(out, "; leaves out %s%s on %d GPU%s",
                      energy->gpus_with_gaps > 1 ? "up to " : "",
                      units_duration(energy->longest_gaps).text, energy->gpus_with_gaps,
                      plural(energy->gpus_with_gaps));
    if (energy->gpus_unknown)
        buffer_printf(out, "; leaves out %d GPU%s with no figure", energy->gpus_unknown,
                      plural(energy->gpus_unknown));
    if (result->telemetry.runs.paused >= GAP_WORTH_TELLING)
        buffer_printf(out, "; leaves out %s between runs",
                      units_duration(result->telemetry.runs.paused).text);
    if (result->telemetry.ends < result->telemetry.jobs.count)
        buffer_add_text(out, "; only as far as was recorded");
}

void energy_text_add_remark(const struct result *result, const struct device_result *gpu,
                            struct buffer *out)
{
    struct buffer remarks = {0};

    if (!gpu->in_job)
        buffer_add_text(&remarks, ", not the job's");
    else if (gpu->shared && result->telemetry.runs.list.count)
        buffer_add_text(&remarks, ", shared");
    if (device_result_min(gpu, METRIC_SUSPENDED) > 0)
        buffer_add_text(&remarks, ", asleep");
    else if (device_result_max(gpu, METRIC_SUSPENDED) > 0)
        buffer_printf(&remarks, ", asleep %.0f%% of the time",
                      100 * device_result_mean(gpu, METRIC_SUSPENDED));
    if (gpu->energy.uncovered >= GAP_WORTH_TELLING && gpu->stats[METRIC_POWER])
        buffer_printf(&remarks, ", leaves out %s", units_duration(gpu->energy.uncovered).text);
    else if (gpu->stats[METRIC_POWER] &&
             gpu->energy.covered > 2 * gpu->stats[METRIC_POWER]->covered + SECOND)
        buffer_printf(&remarks, ", means of only %s",
                      units_duration(gpu->stats[METRIC_POWER]->covered).text);
    if (remarks.size)
        buffer_printf(out, "(%s)", buffer_text(&remarks) + sizeof ", " - 1);
    buffer_free(&remarks);
}

static void describe_gpus(const struct result *result, struct buffer *line)
{
    const struct energy_totals *energy = &result->telemetry.energy;

    if (isnan(energy->gpu))
        return;
    buffer_printf(line, "GPUs %s (%s), %s", units_joules(energy->gpu).text,
                  units_watt_hours(energy->gpu).text, energy_method(result));
    energy_text_add_caveats(result, line);
    if (!isnan(energy->command))
        buffer_printf(line, "; %s of it during the command", units_joules(energy->command).text);
    if (!isnan(energy->above_idle) && energy->gpu > 0)
        buffer_printf(line, "; %s (%.0f%%) above idle", units_joules(energy->above_idle).text,
                      100 * energy->above_idle / energy->gpu);
}

static void describe_meters(const struct result *result, struct buffer *line)
{
    const struct energy_totals *energy = &result->telemetry.energy;
    const struct {
        const char *what;
        double joules;
    } meters[] = {{"CPU sockets", energy->cpu},
                  {"DRAM", energy->dram},
                  {"whole modules", energy->module},
                  {"whole node", energy->node}};

    for (size_t i = 0; i < LENGTH(meters); i++) {
        if (!isnan(meters[i].joules))
            buffer_printf(line, "%s%s %s", line->size ? ", " : "", meters[i].what,
                          units_joules(meters[i].joules).text);
    }
    if (!line->size)
        return;
    if (result->telemetry.runs.list.count)
        buffer_add_text(line, " (the whole host's, not the job's alone)");
    if (energy->meter_gaps >= GAP_WORTH_TELLING)
        buffer_printf(line, "; leaves out up to %s", units_duration(energy->meter_gaps).text);
    buffer_printf(line, "; in all %s (%s)%s", units_joules(energy->all).text,
                  units_watt_hours(energy->all).text,
                  result->telemetry.runs.list.count ? ", with the host's" : "");
}

static void describe_price(double joules, struct tariff tariff, const char *whose,
                           struct buffer *line)
{
    double cost = energy_at_rate(joules, tariff.price);
    double grams = energy_at_rate(joules, tariff.carbon);

    if (!isnan(cost))
        buffer_printf(line, "%s at %g per kWh", units_number(cost).text, tariff.price);
    if (!isnan(grams))
        buffer_printf(line, "%s%s g of CO2 at %g g per kWh", line->size ? "; " : "",
                      units_number(grams).text, tariff.carbon);
    buffer_add_text(line, line->size ? whose : "");
}

static void describe_unit(const struct result *result, const struct work_unit *unit,
                          struct buffer *line)
{
    double joules = summary_joules_each(result, unit->count),
           rate = unit->count / clock_seconds(result_duration(result));

    buffer_printf(line, "%s: %.12g in all", unit->name, unit->count);
    if (isfinite(rate))
        buffer_printf(line, ", %s a second", units_number(rate).text);
    if (isfinite(joules))
        buffer_printf(line, ", %s of GPU energy each", units_joules(joules).text);
}

void energy_text_add(const struct result *result, struct tariff tariff, struct paragraphs *out)
{
    const struct energy_totals *energy = &result->telemetry.energy;
    struct buffer line = {0};

    describe_gpus(result, &line);
    paragraphs_add(out, "Energy", &line);
    describe_meters(result, &line);
    paragraphs_add(out, isnan(energy->gpu) ? "Energy" : "", &line);
    FOR_EACH(unit, result->per_unit.list) {
        describe_unit(result, unit, &line);
        paragraphs_add(out, "Per", &line);
    }
    describe_price(energy->own, tariff,
                   !result->telemetry.runs.list.count ? ""
                   : energy->of_host                  ? ", for the host's GPUs"
                                                      : ", for the job's own GPUs",
                   &line);
    paragraphs_add(out, "Cost", &line);
    describe_price(energy->shared, tariff,
                   ", for what is shared or the whole host's; the job's part of that is unknown",
                   &line);
    paragraphs_add(out, isnan(energy->own) ? "Cost" : "", &line);
    buffer_free(&line);
}
